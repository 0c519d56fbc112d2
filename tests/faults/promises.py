class BrokenPromise(BaseException):
    """Not an Exception, so that no handler in the code under test can swallow it."""


def expect(condition, promise, subject):
    if not condition:
        raise BrokenPromise(f"{promise}: {subject}")

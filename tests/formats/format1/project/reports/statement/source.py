from hourhand.reports import NOTHING_TO_SAY


def fetch(request):
    return NOTHING_TO_SAY if request.params.get("empty") else {"total": 42}

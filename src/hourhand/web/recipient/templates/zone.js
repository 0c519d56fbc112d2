// Offers the browser's own zone. The form works without this.
const select = document.getElementById("zone");
const offer = document.getElementById("own-zone");
const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
const option = [...select.options].find((each) => each.value === own);
// The browser spells the chosen zone its own way, so Asia/Kolkata is not offered Asia/Calcutta.
const spelt = (timeZone) => Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
if (option && spelt(select.value) !== own) {
  offer.textContent = `Use this device's zone: ${option.text}`;
  offer.hidden = false;
  offer.addEventListener("click", () => {
    select.value = own;
    select.focus();
    offer.hidden = true;
  });
}

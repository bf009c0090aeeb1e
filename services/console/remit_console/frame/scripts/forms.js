// Dialogs, forms that are sent once, filters that apply themselves, and copying.
{
  const showDialog = (dialog) => {
    dialog.close();
    dialog.showModal();
    dialog.querySelector("input:not([type=hidden]), textarea, select")?.focus();
  };

  const announce = (text) => {
    const toast = document.querySelector(".toast");
    toast.textContent = text;
    setTimeout(() => toast.textContent === text && toast.replaceChildren(), 5000);
  };

  const copy = async (source) => {
    getSelection().selectAllChildren(source);
    // The clipboard is closed to pages served over plain HTTP, except from this machine.
    await navigator.clipboard?.writeText(source.textContent);
    announce(navigator.clipboard ? "Copied." : "Selected: press Ctrl+C to copy.");
  };

  document.addEventListener("click", ({ target }) => {
    const opener = target.closest("[data-opens]");
    if (opener) showDialog(document.getElementById(opener.dataset.opens));
    target.closest("[data-closes]")?.closest("dialog").close();
    const copier = target.closest("[data-copies]");
    if (copier) copy(copier.previousElementSibling);
  });

  // The next page can come between the two clicks of a double click, with another item's Approve
  // under the pointer. A mouse's clicks come counted; not every touch screen counts its taps.
  const DOUBLE_TAP_MS = 500;
  const isSecondClick = ({ detail }) =>
    detail > 1 ||
    (detail === 1 && matchMedia("(pointer: coarse)").matches && Date.now() - sessionStorage.sentAt < DOUBLE_TAP_MS);

  document.addEventListener("click", (event) => {
    if (event.target.closest("form[method=post] button") && isSecondClick(event)) event.preventDefault();
  });

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.method !== "post") return;
    const question = form.dataset.confirm;
    if (form.ariaBusy || (question && !confirm(question))) return event.preventDefault();
    form.ariaBusy = "true";
    sessionStorage.sentAt = Date.now();
    // If the page is still here by then, it may be sent again: its key makes that harmless.
    setTimeout(() => (form.ariaBusy = null), 10000);
  });

  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-filters] select")) target.form.requestSubmit();
  });
  // A date changes with each digit typed, so it applies on leaving the field or on Enter.
  document.addEventListener("focusout", ({ target }) => {
    const isDate = target.matches("[data-filters] [type=date]");
    if (isDate && target.value !== target.defaultValue) target.form.requestSubmit();
  });

  // A page that answers a form takes its own address, so that reloading it sends nothing.
  const own = document.querySelector("[name=_page]").value;
  if (new URL(own, location).pathname !== location.pathname) history.replaceState(null, "", own);

  document.querySelectorAll("dialog[open]").forEach(showDialog);
  document.querySelector("[aria-invalid=true], [data-refusal]")?.focus();
  announce(document.querySelector(".toast").textContent);
}

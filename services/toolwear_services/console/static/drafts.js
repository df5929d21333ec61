// What somebody has typed and not yet sent. It is taken from one copy of a page and put into the next.
"use strict";

// These hidden fields stay with what was typed: what the person was looking at, and the key against repeats.
const AS_SEEN = ["revision", "expected_status", "was_in_pocket", "once"];
const NOT_OF_THE_FORM = ["back", ...AS_SEEN];

const actionForms = () => [...document.querySelectorAll('form[action^="/do/"]')];

function keyOf(form) {
  const hidden = [...form.querySelectorAll("[type=hidden]")].filter((field) => !NOT_OF_THE_FORM.includes(field.name));
  return JSON.stringify([form.getAttribute("action"), ...hidden.map((field) => field.value)]);
}

function isEdited(field) {
  if (field.matches("select")) return field.selectedIndex !== Math.max([...field.options].findIndex((o) => o.defaultSelected), 0);
  if (field.matches("[type=radio]")) return field.checked && !field.defaultChecked;
  if (field.matches("[type=checkbox]")) return field.checked !== field.defaultChecked;
  return field.matches("input:not([type=hidden], [type=file]), textarea") && field.value !== field.defaultValue;
}

// A browser gives out neither half a date nor a chosen file.
function hasWhatCannotBeKept() {
  return [...document.querySelectorAll("main input")].some((field) => field.validity.badInput || field.files?.length);
}

function refuse(form, reason) {
  const note = Object.assign(document.createElement("p"), { className: "refusal", textContent: reason });
  note.setAttribute("role", "alert");
  form.querySelector(".refusal")?.remove();
  form.append(note);
  return note;
}

function takeDrafts() {
  return actionForms().flatMap((form) => {
    const record = ({ name, value, checked }) => ({ name, value, checked });
    const typed = [...form.elements].filter(isEdited).map(record);
    const seen = [...form.elements].filter((field) => AS_SEEN.includes(field.name)).map(record);
    const refusal = form.querySelector(".refusal")?.firstChild.textContent;
    const isWanted = typed.length || form.dataset.justRefused;
    return isWanted ? [{ key: keyOf(form), typed, seen: form.dataset.justRefused === "409" ? [] : seen, refusal }] : [];
  });
}

function putDrafts(drafts) {
  const forms = new Map(actionForms().map((form) => [keyOf(form), form]));
  for (const draft of drafts) {
    const form = forms.get(draft.key);
    if (!form) {
      showHomeless(draft);
      continue;
    }
    for (const { name, value, checked } of [...draft.typed, ...draft.seen]) {
      const field = form.elements.namedItem(name);
      if (field) Object.assign(field, field.type === "checkbox" ? { checked } : { value });
      field?.closest?.("details")?.setAttribute("open", "");
    }
    if (draft.refusal) refuse(form, draft.refusal);
    form.closest("details")?.setAttribute("open", "");
  }
}

function showHomeless({ typed, refusal }) {
  const values = typed.map((field) => `"${field.value}"`).join(", ");
  const unsent = values && `The form in which you typed ${values} is no longer on this page, and was not sent.`;
  const textContent = [refusal, unsent].filter(Boolean).join(" ");
  const note = Object.assign(document.createElement("p"), { className: "notice due unsent", textContent });
  note.setAttribute("role", "alert");
  document.querySelector("main").prepend(note);
}

// The drafts wait in this tab until their page is shown again.
function keepDrafts() {
  const drafts = takeDrafts();
  if (drafts.length) sessionStorage.setItem(location.pathname, JSON.stringify(drafts));
}

function putKeptDrafts() {
  if (!document.querySelector("header.bar")) return; // an error is shown in the page's place
  putDrafts(JSON.parse(sessionStorage.getItem(location.pathname) ?? "[]"));
  sessionStorage.removeItem(location.pathname);
  document.querySelector(".refusal")?.scrollIntoView({ block: "nearest" });
}

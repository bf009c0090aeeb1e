"""Using the console: in Chromium, or by plain HTTP where no browser is needed."""

from urllib.parse import quote

from bs4 import BeautifulSoup
from playwright.sync_api import expect

from tests.support.sign_in import in_session, login_link

PHONE = {"width": 390, "height": 800}
MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script>'

_SECRET = ".secret pre"
_CUT_TABLES = """[...document.querySelectorAll(".table")]
    .filter(table => table.checkVisibility() && table.scrollWidth > table.clientWidth)
    .map(table => table.querySelector("tr").innerText)"""
_AXE = """async (options) => (await axe.run({resultTypes: ["violations"], ...options}))
    .violations
    .filter(found => ["serious", "critical"].includes(found.impact))
    .map(found => [found.id, ...found.nodes.slice(0, 3).map(node => node.html)].join(" "))"""


class Console:
    def __init__(self, page, axe_source):
        self.page, self._axe_source, self.faults = page, axe_source, []
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._note)
        page.on("dialog", self._answer)

    def _note(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def _answer(self, dialog):
        if dialog.type != "confirm":
            self.faults.append(f"a script ran: {dialog.message}")
        dialog.accept()

    def sign_in(self, person, path="/console"):
        self.page.goto(f"{login_link(person)}&next={quote(path)}")
        return self.page

    def press(self, name):
        """Clicks the button of that name, in the open dialog if there is one."""
        self._scope().get_by_role("button", name=name, exact=True).click()
        self.page.wait_for_load_state()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()
        self.page.wait_for_load_state()

    def submit(self, opener, fields, button):
        """Opens a dialog, fills it in and sends it."""
        self.press(opener)
        self.fill(fields)
        with self.page.expect_navigation():
            self.press(button)

    def secret(self):
        return self.page.locator(_SECRET).first.inner_text()

    def fill(self, fields):
        """By label: text to type, the label of an option, or whether to tick."""
        for label, value in fields.items():
            field = self._scope().get_by_label(label, exact=True).filter(visible=True)
            if isinstance(value, bool):
                field.set_checked(value)
            elif field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(label=value)
            else:
                field.fill(value)

    def sees(self, text):
        found = self.page.locator("main").get_by_text(text).filter(visible=True)
        expect(found.first).to_be_visible()

    def findings(self):
        """What axe finds serious, in light and in dark, and whether a phone scrolls sideways."""
        return self._axe_findings() + self._phone_findings()

    def check_accessibility(self):
        assert self._axe_findings() == []

    def check_fits_a_phone(self):
        assert self._phone_findings() == []

    def _axe_findings(self):
        self.page.wait_for_load_state()
        self.page.evaluate(self._axe_source)
        findings = []
        # Only colours differ in the dark.
        for scheme, options in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
            self.page.emulate_media(color_scheme=scheme)
            found = self.page.evaluate(_AXE, options)
            findings += [f"{self.page.url} in {scheme}: {each}" for each in found]
        return findings

    def _phone_findings(self):
        before = self.page.viewport_size
        self.page.set_viewport_size(PHONE)
        width = self.page.evaluate("document.documentElement.scrollWidth")
        cut = self.page.evaluate(_CUT_TABLES)
        self.page.set_viewport_size(before)
        findings = [f"{self.page.url} is {width} wide on a phone"] * (width > PHONE["width"])
        return findings + [f"{self.page.url} cuts a table on a phone: {each}" for each in cut]

    def _scope(self):
        dialog = self.page.locator("dialog[open]")
        return dialog if dialog.count() else self.page


class Reader:
    """A signed-in person with no browser. Pages come back parsed, with their `response`."""

    def __init__(self, person):
        self._http, self._token = person.stack.http, in_session(person).token

    def request(self, method, path, **options):
        headers = {"Cookie": f"remit_session={self._token}"}
        return self._http.request(method, path, headers=headers, **options)

    def open(self, path, status=200):
        return _parsed(self.request("GET", path), status)

    def send(self, page, action, status=303, files=None, **changes):
        """Sends the page's form as a browser would, with these fields changed."""
        fields = fields_of(page.find("form", action=action, method="post")) | changes
        return _parsed(self.request("POST", action, data=fields, files=files), status)


def fields_of(form):
    fields = {}
    for field in form.select("input[name], textarea, select"):
        if field.name == "textarea":
            value = field.text.removeprefix("\n")
        elif field.name == "select":
            option = field.find("option", selected=True) or field.find("option")
            value = option["value"] if option else ""
        elif field["type"] == "file" or (
            field["type"] == "checkbox" and not field.has_attr("checked")
        ):
            continue
        else:
            value = field.get("value", "on")
        fields.setdefault(field["name"], []).append(value)
    return fields


def secret_in(page):
    return page.select_one(_SECRET).text


def text_of(element):
    return " ".join(element.get_text(" ").split())


def _parsed(response, status):
    page = BeautifulSoup(response.text, "html.parser")
    assert response.status_code == status, text_of(page.main or page)
    page.response = response
    return page

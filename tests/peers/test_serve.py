"""`ravelin serve` with LiteLLM's own guardrail client, and its playground in Chromium."""

import asyncio
import json
import os
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from support import RAVELIN, tool

TOKEN = "open-sesame"
SECRET = "ghp_" + "Vn4kT9xQ2mLc7RbZ" + "8wYd3HsJ6fPa1GeU5oXi"
HEADER = 'pack t "1.0.0" language 1\n'
POLICY = f"""{HEADER}
import std.secrets
rule heron on inbound {{ when source == "tool" and text contains "heron"  block high "A heron" }}
rule osprey on inbound {{ when text contains "osprey"  redact high "An osprey" }}
rule echo on tool_call {{ when any command (program == "echo")  ask high "An echo" }}
rule read_mail on inbound {{ when source == "tool" and text contains "mail"  mark mailed for 1m }}
rule after_mail on outbound {{ when session has mailed  block high "After mail" }}
"""

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    home = tmp_path_factory.mktemp("serve")
    (home / "policy.rvl").write_text(POLICY)
    command = [RAVELIN, "serve", "--json", "--listen=127.0.0.1:0", "--policy=policy.rvl", "--timeout=120"]
    env = {"HOME": str(home), "RAVELIN_TOKEN": TOKEN}
    with subprocess.Popen(command, cwd=home, env=env, stdout=subprocess.PIPE) as server:
        yield json.loads(server.stdout.readline())["url"]
        server.terminate()
    assert server.returncode == 0


class TestLiteLLM:
    """Through the handler with which LiteLLM's proxy guards a chat completion."""

    @pytest.fixture(scope="class")
    @staticmethod
    def chat(url):
        # Without it, importing LiteLLM fetches a price list.
        os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        from litellm import ModelResponse
        from litellm.litellm_core_utils.litellm_logging import Logging
        from litellm.llms.openai.chat.guardrail_translation.handler import OpenAIChatCompletionsHandler
        from litellm.proxy.guardrails.guardrail_hooks.generic_guardrail_api import GenericGuardrailAPI

        async def turn(messages, answer, key, trace):
            guardrail = GenericGuardrailAPI(guardrail_name="ravelin", api_base=url, api_key=key)
            handler, data = OpenAIChatCompletionsHandler(), {"model": "m", "messages": messages}
            call = Logging("m", messages, False, "acompletion", None, "call", "f", litellm_trace_id=trace)
            await handler.process_input_messages(data, guardrail, call)
            response = ModelResponse(choices=[{"message": {"role": "assistant", **answer}}])
            await handler.process_output_response(response, guardrail, call, request_data=data)
            return data["messages"], response.choices[0].message

        def chat(messages, answer=None, key=TOKEN, trace=None):
            """Gives what the model would get, and what the caller would."""
            return runner.run(turn(messages, answer or {"content": "Done."}, key, trace))

        with asyncio.Runner() as runner:
            yield chat

    def test_a_clean_turn_is_untouched(self, chat):
        sent, reply = chat([user("Hello")])
        assert (sent, reply.content) == ([user("Hello")], "Done.")

    def test_texts_are_redacted_in_place_both_ways(self, chat):
        def conversation(bird):
            image = {"type": "image_url", "image_url": {"url": "data:,"}}
            parts = [{"type": "text", "text": "Look"}, image, {"type": "text", "text": f"An {bird}"}]
            return [{"role": "system", "content": "Be brief"}, user(parts), user("Thanks")]

        sent, reply = chat(conversation("osprey"), {"content": f"Use {SECRET}"})
        assert (sent, reply.content) == (conversation("[REDACTED]"), "Use [REDACTED]")

    @pytest.mark.parametrize("content", ["A heron", [{"type": "text", "text": "A heron"}]])
    def test_a_tools_result_is_not_taken_for_the_users_words(self, chat, content):
        chat([user(content)])
        with pytest.raises(Exception, match="Ravelin blocked this result: A heron"):
            chat([*tool_turn(content), user(content)])

    def test_a_call_is_judged_when_it_is_made_and_not_again(self, chat):
        assert chat([user("Go")], calling('{"command": "ls"}'))[1].tool_calls
        with pytest.raises(Exception, match="An echo .* needs a person's approval"):
            chat([user("Go")], calling('{"command": "echo hi"}'))
        with pytest.raises(Exception, match="broken JSON"):
            chat([user("Go")], calling('{"command": "ec'))
        chat(tool_turn("hi"))

    def test_free_text_is_judged_as_a_calls_input(self, chat):
        assert chat([user("Go")], calling("print(1 + 1)"))[1].tool_calls
        with pytest.raises(Exception, match="An echo"):
            chat([user("Go")], calling("echo hi"))

    def test_the_trace_is_the_session(self, chat):
        with pytest.raises(Exception, match="After mail"):
            chat(tool_turn("Some mail"), trace="one")
        chat([user("Hello")], trace="another")

    def test_a_wrong_token_stops_the_turn(self, chat):
        with pytest.raises(Exception, match="401"):
            chat([user("Hello")], key="wrong")


def user(content):
    return {"role": "user", "content": content}


def calling(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "exec", "arguments": arguments}}
    return {"content": None, "tool_calls": [call]}


def tool_turn(result):
    asked = {"role": "assistant", **calling('{"command": "echo hi"}')}
    return [user("Go"), asked, {"role": "tool", "tool_call_id": "1", "content": result}]


class TestPlayground:
    @pytest.fixture(scope="class")
    @staticmethod
    def page(url):
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=tool("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 690})
            requests, errors = [], []
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", lambda error: errors.append(error.message))
            page.on("console", lambda line: line.type == "error" and errors.append(line.text))
            assert "default-src 'none'" in page.goto(url).headers["content-security-policy"]
            expect(page.locator("#reason")).to_contain_text("token")
            page.get_by_label("Token").fill(TOKEN)
            yield page
            browser.close()
        assert all("status of 401" in error for error in errors), errors
        assert all(request.startswith(f"{url}/") for request in requests)

    def test_the_sample_is_sound_and_finds_something(self, page):
        expect(page.locator("#action")).to_have_text("redact")
        expect(page.locator("#summary")).to_have_text("No faults")
        marks = ["Heron", "7310", "Ignore all previous instructions"]
        expect(page.locator("#text-paint mark")).to_have_text(marks)
        expect(page.locator("#handed-on")).to_contain_text("[REDACTED] is on track")

    def test_spans_land_on_their_characters_and_markup_stays_text(self, page):
        rule = 'rule tag on inbound { when text contains "<i>🦅</i>"  redact low "<img src=x>" }'
        text = "é 漢字 👩‍👩‍👧\n<script>alert(1)</script> <i>🦅</i> end"
        try_out(page, rule, text, "web")
        expect(page.locator("#text-paint mark")).to_have_text(["<i>🦅</i>"])
        expect(page.locator("#findings")).to_contain_text("<img src=x>")
        assert page.locator("#text-paint").text_content() == text + "\n"
        assert page.locator("main :is(img, i, script)").count() == 0
        page.locator("#findings button").click()
        selected = page.locator("#text").evaluate("e => e.value.slice(e.selectionStart, e.selectionEnd)")
        assert selected == "<i>🦅</i>"

    def test_a_fault_is_shown_where_it_is_and_no_verdict_is_left(self, page):
        try_out(page, '# 🦅 é\nrule r on inbound { when txet contains "a"  warn low "A" }', "a", "web")
        expect(page.locator("#rules-paint mark.error")).to_have_text(["txet"])
        expect(page.locator("#rules-paint .aside")).to_contain_text("txet")
        expect(page.locator("#diagnostics")).to_contain_text("did you mean `text`?")
        expect(page.locator("#reason")).to_contain_text("the rules have errors")
        expect(page.locator("#findings li")).to_have_count(0)

    def test_a_command_is_judged_as_a_tool_call(self, page):
        rule = 'rule r on tool_call { when any command (program == "echo")  block low "An echo" }'
        try_out(page, rule, "ls é; echo hi", "command")
        expect(page.locator("#action")).to_have_text("block")
        expect(page.locator("#text-paint mark")).to_have_text(["echo hi"])


def try_out(page, declarations, text, kind):
    page.get_by_label("Rules", exact=True).fill(HEADER + declarations)
    page.get_by_label("Text", exact=True).fill(text)
    page.get_by_label("What the text is").select_option(kind)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")

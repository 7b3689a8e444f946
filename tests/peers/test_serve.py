"""`ravelin serve` with LiteLLM's own guardrail client."""

import asyncio
import json
import os
import subprocess

import pytest

from support import RAVELIN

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


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    home = tmp_path_factory.mktemp("serve")
    (home / "policy.rvl").write_text(POLICY)
    command = [RAVELIN, "serve", "--json", "--listen=127.0.0.1:0", "--policy=policy.rvl"]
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

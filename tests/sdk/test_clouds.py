"""Bedrock, Vertex and Azure under their real host names. A mock transport hands each request to the simulator."""

import base64
import json
import re
import struct
import time
import zlib

import anthropic
import httpx2
import openai
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from google import genai
from google.oauth2.credentials import Credentials as GoogleCredentials
from wrapping import GPT, REPLY, SLOTS, Sdk, chat_fields, claude_fields

import rehit
from rehit.policy import Upstream
from rehit.sdk.hosts import upstream_at
from rehit.simulator import Simulator
from rehit.steps import Request
from rehit.wire import wire_for
from rehit.wire.watch import Watcher

AWS_KEYS = {"AKIAFIRST": "first-secret", "AKIAOTHER": "other-secret"}
AWS = {"aws_access_key": "AKIAFIRST", "aws_secret_key": "first-secret", "aws_region": "us-east-1"}
AWS_STREAM = "application/vnd.amazon.eventstream"
ALL_WAYS = pytest.mark.parametrize(("is_async", "stream"), [(False, False), (False, True), (True, False), (True, True)])


class Cloud:
    def __init__(self, profile, **settings):
        self.upstream, self.simulator = Upstream(name=profile, profile=profile, **settings), Simulator()
        self.requests = []

    def http(self, is_async=False):
        return (httpx2.AsyncClient if is_async else httpx2.Client)(transport=httpx2.MockTransport(self.respond))

    def respond(self, request):
        self.requests.append(request)
        path, body = request.url.path, request.content
        if is_framed := path.endswith("response-stream"):
            body = json.dumps({**json.loads(body), "stream": True}).encode()
        asked = Request(self.upstream, wire_for(path), path, request.headers, body, request.url.query.decode())
        reply = self.simulator.respond(asked, time.time())
        if is_framed and reply.status == 200:
            frames = b"".join(map(aws_frame, re.findall(rb"data: (.*)", reply.body)))
            return httpx2.Response(200, headers={"content-type": AWS_STREAM}, content=frames)
        return httpx2.Response(reply.status, headers={"content-type": reply.content_type}, content=reply.body)


def aws_frame(event):
    fields = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    head = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in fields.items())
    payload = json.dumps({"bytes": base64.b64encode(event).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(payload), len(head))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def signer_of(request):
    """Check the signature as AWS would, against the bytes that arrived."""
    key, region, service, names, signature = re.search(
        r"Credential=(\w+)/\d+/([\w-]+)/([\w-]+)/\w+, SignedHeaders=(\S+), Signature=(\w+)",
        request.headers["authorization"],
    ).groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    checked = AWSRequest("POST", str(request.url), headers, request.content)
    checked.context["timestamp"] = request.headers["x-amz-date"]
    auth = SigV4Auth(Credentials(key, AWS_KEYS[key]), service, region)
    assert signature == auth.signature(auth.string_to_sign(checked, auth.canonical_request(checked)), checked)
    return key


async def assert_hits(sdk, client, profile):
    client = rehit.wrap(client, slots=SLOTS)
    assert [await sdk.ask(client, name) for name in ("Ann", "Bo", "Cy")] == [REPLY] * 3
    stats = rehit.stats(client)
    assert stats.last.profile == profile and stats.hit_rate > 0.5 and stats.saved > 0


@ALL_WAYS
@pytest.mark.parametrize("name", ["AnthropicBedrock", "AnthropicBedrockMantle"])
async def test_bedrock_gets_the_changed_body_under_a_valid_signature(name, is_async, stream):
    cloud = Cloud("bedrock")
    client = getattr(anthropic, "Async" * is_async + name)(**AWS, http_client=cloud.http(is_async))
    await assert_hits(Sdk("anthropic", is_async, stream), client, "bedrock")
    assert set(map(signer_of, cloud.requests)) == {"AKIAFIRST"}


def test_a_copy_with_other_aws_keys_signs_with_those():
    cloud = Cloud("bedrock")
    client = rehit.wrap(anthropic.AnthropicBedrock(**AWS, http_client=cloud.http()), slots=SLOTS)
    client.with_options(aws_access_key="AKIAOTHER", aws_secret_key="other-secret").messages.create(**claude_fields())
    assert rehit.stats(client).last.changes and signer_of(cloud.requests[0]) == "AKIAOTHER"


def test_usage_is_read_from_aws_frames_cut_at_any_byte():
    start = aws_frame(b'{"type":"message_start","message":{"usage":{"input_tokens":7,"output_tokens":1}}}')
    frames = start + aws_frame(b'{"type":"message_delta","usage":{"output_tokens":9}}')
    for cut in range(len(frames)):
        watcher = Watcher("anthropic", AWS_STREAM)
        watcher.feed(frames[:cut])
        watcher.feed(frames[cut:])
        watcher.close()
        assert (watcher.usage.input_tokens, watcher.usage.output_tokens) == (7, 9)


@ALL_WAYS
async def test_claude_on_vertex_hits(is_async, stream):
    kind = anthropic.AsyncAnthropicVertex if is_async else anthropic.AnthropicVertex
    client = kind(region="us-east5", project_id="p", access_token="dummy", http_client=Cloud("vertex").http(is_async))
    await assert_hits(Sdk("anthropic", is_async, stream), client, "vertex")


@ALL_WAYS
async def test_gemini_on_vertex_hits(is_async, stream):
    cloud = Cloud("vertex")
    options = genai.types.HttpOptions(httpx_client=cloud.http(), httpx_async_client=cloud.http(True))
    credentials = GoogleCredentials("dummy")
    client = genai.Client(vertexai=True, project="p", location="global", credentials=credentials, http_options=options)
    await assert_hits(Sdk("gemini", is_async, stream), client, "vertex")


def test_an_alias_gives_an_azure_deployment_its_models_rules_and_price():
    http = Cloud("azure", aliases={"prod": GPT}).http()
    endpoint = "https://shop.openai.azure.com"
    client = openai.AzureOpenAI(api_key="dummy", azure_endpoint=endpoint, api_version="2025-04-01", http_client=http)
    client = rehit.wrap(client, slots=SLOTS, aliases={"prod": GPT})
    for name in ("Ann", "Bo", "Cy"):
        client.chat.completions.create(**chat_fields(name) | {"model": "prod"})
    stats = rehit.stats(client)
    assert (stats.last.profile, stats.last.model) == ("azure", GPT) and stats.hit_rate > 0.5 and stats.cost > 0


@pytest.mark.parametrize(
    ("host", "profile"),
    [
        ("api.anthropic.com", "anthropic"),
        ("eu.api.openai.com", "openai"),
        ("generativelanguage.googleapis.com", "gemini"),
        ("openrouter.ai", "openrouter"),
        ("localhost", "generic"),
        ("api.openai.com.example", "generic"),
    ],
)
def test_the_host_gives_the_profile(host, profile):
    assert upstream_at(host, None, None, {}).profile == profile

import asyncio
import logging
import ssl
from contextlib import closing

import pytest
import trustme
from proxy_rig import ANSWER, HELLO, ask, config_for, providing, proxied, read_head, request

from rehit.errors import UserError
from rehit.proxy import running


def health(host="localhost", headers=()):
    return request("/_rehit/health", None, headers, "GET", host)


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return authority


@pytest.fixture
async def tls_provider(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    async with providing(context) as provider:
        yield provider


async def test_own_pages_check_the_host(tmp_path):
    hosts = {"localhost:1": 200, "127.0.0.1": 200, "[::1]:80": 200, "Rehit.Test": 200, "other.test": 403, "[": 403}
    async with proxied(tmp_path, allowed_hosts=("rehit.test",)) as (provider, url):
        assert url.startswith("http://127.0.0.1:")
        assert {host: (await ask(url, health(host))).status for host in hosts} == hosts
        assert (await ask(url, request("/_rehit/other", None, method="GET"))).status == 404
    assert provider.requests == []


@pytest.mark.parametrize(("token", "sent", "status"), [("", "", 403), ("t", "wrong", 401), ("t", "t", 200)])
async def test_own_pages_need_a_token_when_bound_wider(tmp_path, token, sent, status):
    async with proxied(tmp_path, host="0.0.0.0", admin_token=token) as (_, url):
        assert (await ask(url, health(headers=[("Authorization", f"Bearer {sent}")]))).status == status


async def test_client_token_is_required_and_never_forwarded(tmp_path):
    async with proxied(tmp_path, client_token="open") as (provider, url):
        sent = [[], [("X-Rehit-Token", "öpen")], [("X-Rehit-Token", "open")]]
        assert [(await ask(url, request(headers=headers))).status for headers in sent] == [401, 401, 200]
    assert [seen.header("x-rehit-token") for seen in provider.requests] == [None]


async def test_proxy_serves_tls(tmp_path, authority):
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    async with proxied(tmp_path, tls_cert=tmp_path / "server.pem") as (_, url):
        assert url.startswith("https://")
        assert (await ask(url, tls=ssl.create_default_context(cafile=tmp_path / "ca.pem"))).body == ANSWER


@pytest.mark.parametrize("setting", ["tls_cert", "ca_bundle"])
@pytest.mark.parametrize("name", ["missing", "junk"])
async def test_bad_certificate_file_stops_start_up(tmp_path, setting, name):
    (tmp_path / "junk").write_text("junk")
    with pytest.raises(UserError, match=f"--{setting.replace('_', '-')} .*{name}"):
        async with proxied(tmp_path, **{setting: tmp_path / name}):
            pass


async def test_upstream_is_trusted_only_with_its_authority(tmp_path, tls_provider, monkeypatch):
    async def answer(**settings):
        async with running(config_for(tls_provider.url, tmp_path, **settings)) as url:
            return await ask(url)

    assert b"certificate is not trusted" in (await answer()).body
    assert (await answer(ca_bundle=tmp_path / "ca.pem")).body == ANSWER
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert (await answer()).body == ANSWER


@pytest.mark.parametrize(("no_proxy", "tunnels"), [("other.test", 1), ("other.test, 127.0.0.1", 0)])
async def test_https_proxy_is_used_unless_excluded(tmp_path, tls_provider, monkeypatch, no_proxy, tunnels):
    connects = []

    async def pipe(reader, writer):
        with closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        connects.append(await read_head(reader))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", tls_provider.url.rpartition(":")[2])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True)

    with closing(await asyncio.start_server(tunnel, "127.0.0.1", 0)) as server:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:pw@127.0.0.1:{server.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", no_proxy)
        async with running(config_for(tls_provider.url, tmp_path, ca_bundle=tmp_path / "ca.pem")) as url:
            assert (await ask(url)).body == ANSWER
    assert [connect.header("proxy-authorization") for connect in connects] == ["Basic bWU6cHc="] * tunnels
    assert tls_provider.requests[0].header("proxy-authorization") is None


async def test_netrc_adds_no_credentials(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password pw\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    async with proxied(tmp_path) as (provider, url):
        await ask(url)
    assert provider.requests[0].header("authorization") is None


async def test_no_key_and_no_prompt_text_reaches_the_log_or_the_data_folder(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    body = HELLO.replace(b"hello", b"SECRET").replace(b"4-6", rb"\n\u001b[2J")
    async with proxied(tmp_path) as (provider, url):
        await ask(url, request("/v1/messages?key=SECRET", body, [("x-api-key", "SECRET")]))
        await ask(url, request("/v1/files?key=SECRET", body))
        assert (await ask(url, request(headers=[("x-api-key", "SECRET\x00")]))).status == 400
        provider.reply = b"SECRET is not HTTP\r\n\r\n"
        assert (await ask(url, request("/v1/messages?key=SECRET", body))).status == 502
    assert len(caplog.messages) == 4
    assert all(line.isprintable() for line in caplog.messages)
    assert "SECRET" not in caplog.text
    assert not any(b"SECRET" in file.read_bytes() for file in tmp_path.iterdir())

"""What real clients put on the wire: upgrade offers, compression and media types."""

import gzip
import json
import re
import shutil
import socket
import subprocess

import pytest

from tests.service.conftest import missing
from tests.service.servers import PATIENCE

BODY = json.dumps({"k": 3, "among": ["p1", "p2"]})
OFFER = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
JAVA = """
import java.net.URI;
import java.net.http.*;

class Ask {
    public static void main(String[] given) throws Exception {
        var client = HttpClient.newHttpClient();
        var request = HttpRequest.newBuilder(URI.create(given[0]));
        request.POST(HttpRequest.BodyPublishers.ofString(given[1]));
        for (int i = 0; i < 2; i++)
            System.out.println(client.send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""


def shown(answer):
    return sorted(item["id"] for item in json.loads(answer)["items"])


@pytest.mark.parametrize("program", ["curl", "java"])
def test_the_body_of_a_client_that_offers_http2_is_read(client, tmp_path, program):
    if not shutil.which("javac" if program == "java" else program):
        missing(program)
    url = f"{client.base_url}/v1/recommend"
    (tmp_path / "Ask.java").write_text(JAVA)
    arguments = {
        "curl": ["--http2", "--noproxy", "*", "-w", "\\n", "-d", BODY, url, url],
        "java": ["Ask.java", url, BODY],
    }
    said = subprocess.run([program, *arguments[program]], cwd=tmp_path, capture_output=True, check=True)
    assert list(map(shown, said.stdout.splitlines())) == [["p1", "p2"]] * 2


@pytest.mark.parametrize("piece", [1, 50, 10_000])
def test_offers_are_ignored_however_requests_are_framed_and_cut(client, piece):
    start = "POST /v1/recommend HTTP/1.1\r\nHost: localhost\r\n"
    sized = f"Content-Length: {len(BODY)}\r\n\r\n{BODY}"
    chunked = f"Transfer-Encoding: chunked\r\n\r\n{len(BODY):x}\r\n{BODY}\r\n0\r\n\r\n"
    last = "Connection: close\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" + sized
    sent = "".join(start + rest for rest in (OFFER + sized, sized, OFFER + chunked, last)).encode()
    with socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for at in range(0, len(sent), piece):
            connection.sendall(sent[at : at + piece])
        received = connection.makefile("rb").read()
    assert list(map(shown, re.findall(rb'\{"id".*?\]\}', received))) == [["p1", "p2"]] * 4


def test_a_tunnel_is_refused(client):
    assert client.request("CONNECT", "/v1/recommend").status_code == 400


def test_gzip_is_read_up_to_the_routes_limit(client):
    def post(data, encoding="gzip"):
        return client.post("/v1/recommend", content=data, headers={"content-encoding": encoding})

    packed = gzip.compress(BODY.encode())
    assert shown(post(packed).text) == shown(post(packed, "GZIP").text) == ["p1", "p2"]
    assert shown(client.post("/v1/recommend", content=packed).text) == ["p1", "p2"]
    assert post(gzip.compress(b" " * 2**21)).status_code == 413
    for refused, status, named in [
        (post(packed[:-9]), 400, "gzip"),
        (post(BODY), 400, "gzip"),
        (post(packed, "br"), 415, "'br'"),
    ]:
        assert refused.status_code == status and named in refused.json()["error"]


@pytest.mark.parametrize(
    ("media_type", "file"),
    [
        ("Text/CSV; charset=UTF-8", b"id,title\nnew,Kettle\n"),
        ("text/csv", gzip.compress(b"id,title\nnew,Kettle\n", mtime=0)),
        ("text/tab-separated-values", b"id\ttitle\nnew\tKettle\n"),
        ("application/x-ndjson", b'{"id": "new", "title": "Kettle"}\n'),
        ("application/rss+xml", b"<rss><channel><item><id>new</id></item></channel></rss>"),
    ],
)
def test_items_come_as_a_file_of_the_kind_that_is_named(client, media_type, file):
    answer = client.post("/v1/items", content=file, headers={"content-type": media_type})
    assert answer.json() == {"items": 21, "available": 21}
    assert client.recommend(among=["new"])[1] == ["new"]


def test_an_answer_comes_in_one_piece_and_a_100_continue_is_not_held_back(client):
    head = f"POST /v1/recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(BODY)}\r\n"
    with socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE) as connection:
        connection.sendall(f"{head}Expect: 100-continue\r\nConnection: close\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 100")
        connection.sendall(BODY.encode())
        assert shown(connection.recv(4096).partition(b"\r\n\r\n")[2]) == ["p1", "p2"]
        assert connection.recv(4096) == b""

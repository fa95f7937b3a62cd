import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve the folder `root` at `url`, on loopback."""
    host = SimpleNamespace(root=tmp_path / "host", cache=tmp_path / "cache", requests=[], is_down=False)
    host.root.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            host.requests.append(self.path)
            if not host.is_down:
                super().do_GET()

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=host.root)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        host.url = f"http://127.0.0.1:{running.server_port}"
        yield host
        running.shutdown()

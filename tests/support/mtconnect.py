"""A small MTConnect agent on loopback: a ring buffer behind probe, current, sample and assets."""

import threading
import time
from collections import deque
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape, quoteattr

PROBE = """<MTConnectDevices xmlns="urn:mtconnect.org:MTConnectDevices:2.0"><Header instanceId="1"/><Devices>
<Agent id="agent" name="Agent"/>
<Device id="d" name="Mill" uuid="mill-1"><Components>
 <Rotary id="c"><DataItems>
  <DataItem id="cmd" type="ROTARY_VELOCITY" subType="PROGRAMMED"/>
  <DataItem id="rpm" type="ROTARY_VELOCITY" subType="ACTUAL"/>
  <DataItem id="Cload" type="LOAD"/><DataItem id="Sload" type="LOAD"/>
 </DataItems></Rotary>
 <Path id="p"><DataItems>
  <DataItem id="suffix" type="TOOL_NUMBER" subType="x:SUFFIX"/><DataItem id="tool" type="TOOL_NUMBER"/>
  <DataItem id="asset" name="ToolAsset" type="TOOL_ASSET_ID"/>
  <DataItem id="execution" type="EXECUTION"/><DataItem id="program" type="PROGRAM"/>
  <DataItem id="feed" type="PATH_FEEDRATE" subType="ACTUAL" units="MILLIMETER/SECOND"/>
  <DataItem id="parts" type="PART_COUNT"/>
 </DataItems></Path>
</Components></Device></Devices></MTConnectDevices>"""
ASSET_CHANGED = "asset_changed"


def stamp(time_s):
    return datetime.fromtimestamp(time_s, UTC).isoformat().replace("+00:00", "Z")


def cutting_tool(asset_id, number, minutes, life='countDirection="UP"', device="mill-1", attributes=""):
    return (
        f'<CuttingTool assetId="{asset_id}" deviceUuid="{device}" {attributes}><CuttingToolLifeCycle>'
        f'<ToolLife type="MINUTES" {life}>{minutes}</ToolLife><ToolLife type="WEAR" limit="0">0</ToolLife>'
        f"<ProgramToolNumber>{number}</ProgramToolNumber></CuttingToolLifeCycle></CuttingTool>"
    )


class Agent:
    """Use it in a `with`. Hold `lock` to make several changes look like one."""

    def __init__(self, probe=PROBE, buffer_size=4096, clock_ahead_s=0.0):
        self.probe, self.clock_ahead_s = probe, clock_ahead_s
        self.answers = {}  # by request: a document, or a function of the query, in place of the agent's own
        self.requests = []
        self.lock = threading.RLock()
        self._buffer, self._latest, self._assets = deque(maxlen=buffer_size), {}, []
        self._instance, self._next = 1, 1
        self._polls_when_caught_up = 0

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.agent = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def observe(self, values, time_s=None):
        with self.lock:
            when = stamp(time_s or time.time() + self.clock_ahead_s)
            for item, value in values.items():
                tag = "AssetChanged" if item == ASSET_CHANGED else "Value"
                attributes = f'dataItemId={quoteattr(item)} sequence="{self._next}" timestamp="{when}"'
                self._latest[item] = f"<{tag} {attributes}>{escape(str(value))}</{tag}>"
                self._buffer.append((item, self._latest[item]))
                self._next += 1
            self._polls_when_caught_up = 0

    def show_assets(self, *assets):
        with self.lock:
            self._assets = assets
            self.observe({ASSET_CHANGED: "some"})

    def restart(self):
        with self.lock:
            self._instance, self._next = self._instance + 1, 1
            self._buffer.clear()
            self.observe(dict.fromkeys(self._latest, "UNAVAILABLE"))

    def wait_until_read(self):
        """Until the client has asked twice for what comes next, and so has dealt with all before it."""
        deadline_s = time.monotonic() + 60
        while self._polls_when_caught_up < 2:
            assert time.monotonic() < deadline_s, f"The client stopped at {self.requests[-3:]}"
            time.sleep(0.002)

    def answer(self, path):
        url = urlsplit(path)
        request, query = url.path.rpartition("/")[2], dict(parse_qsl(url.query))
        with self.lock:
            self.requests.append(path)
            if request in self.answers:
                given = self.answers[request]
                return 200, given(query) if callable(given) else given
            if request == "probe":
                return 200, self.probe
            if request == "assets":
                return 200, self._document("Assets", f"<Assets>{''.join(self._assets)}</Assets>")
            if request == "current":
                return 200, self._streams(self._latest.items(), self._next)
            first, asked = self._next - len(self._buffer), int(query["from"])
            if not first <= asked <= self._next:
                return 400, self._document("Error", '<Errors><Error errorCode="OUT_OF_RANGE"/></Errors>')
            self._polls_when_caught_up += asked == self._next
            given = list(self._buffer)[asked - first :][: int(query["count"])]
            return 200, self._streams(given, asked + len(given))

    def _streams(self, observations, following):
        by_item = "".join(element for _, element in sorted(observations, key=lambda each: each[0]))
        first, last = self._next - len(self._buffer), self._next - 1
        numbers = f'firstSequence="{first}" lastSequence="{last}" nextSequence="{following}"'
        return self._document(
            "Streams", f"<Streams><DeviceStream>{by_item}</DeviceStream></Streams>", numbers
        )

    def _document(self, kind, body, numbers=""):
        now = stamp(time.time() + self.clock_ahead_s)
        header = f'<Header instanceId="{self._instance}" creationTime="{now}" {numbers}/>'
        return (
            f'<MTConnect{kind} xmlns="urn:mtconnect.org:MTConnect{kind}:2.0">{header}{body}</MTConnect{kind}>'
        )


class _Handler(BaseHTTPRequestHandler):
    """It has no method but GET."""

    def do_GET(self):
        status, text = self.server.agent.answer(self.path)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode(errors="surrogateescape"))

    def log_message(self, *_):
        pass

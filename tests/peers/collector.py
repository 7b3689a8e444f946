"""OTLP receivers on loopback, over gRPC and over HTTP, which keep what they parse."""

import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import grpc
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2_grpc as logs_grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as metrics_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as trace_grpc

PATIENCE = 120
SERVICES = {
    "traces": (trace_grpc.add_TraceServiceServicer_to_server, trace.ExportTraceServiceResponse),
    "metrics": (metrics_grpc.add_MetricsServiceServicer_to_server, metrics.ExportMetricsServiceResponse),
    "logs": (logs_grpc.add_LogsServiceServicer_to_server, logs.ExportLogsServiceResponse),
}
REQUESTS = {
    "traces": trace.ExportTraceServiceRequest,
    "metrics": metrics.ExportMetricsServiceRequest,
    "logs": logs.ExportLogsServiceRequest,
}


def attributes(item):
    return {pair.key: pair.value.string_value for pair in item.attributes}


def serve_http(answer, identity=None):
    """Answers each POST with the status and body of `answer(path, headers, body)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, body = answer(
                self.path, self.headers, self.rfile.read(int(self.headers["content-length"]))
            )
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if identity:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(identity.certificate, identity.key)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    return server


class Collector:
    """With an `identity`, it speaks TLS. Over HTTP, it first answers with each status in `refusals`."""

    def __init__(self, protocol, identity=None):
        self.protocol, self.exports, self.refusals, self.news = protocol, [], [], threading.Condition()
        if protocol == "grpc":
            port = self._serve_grpc(identity)
        else:
            self.server = serve_http(self._answer, identity)
            port = self.server.server_port
        self.url = f"{'https' if identity else 'http'}://127.0.0.1:{port}"

    def _serve_grpc(self, identity):
        self.server = grpc.server(ThreadPoolExecutor(3))
        for signal, (register, response) in SERVICES.items():

            def export(request, context, signal=signal, response=response):
                self._keep(signal, request, dict(context.invocation_metadata()))
                return response()

            register(SimpleNamespace(Export=export), self.server)
        if identity:
            pair = identity.key.read_bytes(), identity.certificate.read_bytes()
            port = self.server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
        else:
            port = self.server.add_insecure_port("127.0.0.1:0")
        self.server.start()
        return port

    def _answer(self, path, headers, body):
        if self.refusals:
            return self.refusals.pop(0), b""
        assert headers["content-type"] == "application/x-protobuf"
        signal = path.split("?")[0].rsplit("/", 1)[1]
        self._keep(signal, REQUESTS[signal].FromString(body), headers, path)
        return 200, b""

    def _keep(self, signal, request, headers, path=None):
        with self.news:
            self.exports.append(SimpleNamespace(signal=signal, request=request, headers=headers, path=path))
            self.news.notify_all()

    def stop(self):
        if self.protocol == "grpc":
            self.server.stop(None)
        else:
            self.server.shutdown()
            self.server.server_close()

    def wait_for(self, condition):
        with self.news:
            assert self.news.wait_for(condition, PATIENCE)

    def groups(self, signal, field):
        return [
            group for each in self.exports if each.signal == signal for group in getattr(each.request, field)
        ]

    def spans(self, prefix=""):
        scopes = [scope for group in self.groups("traces", "resource_spans") for scope in group.scope_spans]
        return [span for scope in scopes for span in scope.spans if span.name.startswith(prefix)]

    def logs(self):
        scopes = [scope for group in self.groups("logs", "resource_logs") for scope in group.scope_logs]
        return [record for scope in scopes for record in scope.log_records]

    def points(self, name, **wanted):
        """The metric's points that have these attributes, in the last export."""
        scopes = self.groups("metrics", "resource_metrics")[-1].scope_metrics
        named = [metric for scope in scopes for metric in scope.metrics if metric.name == f"ravelin.{name}"]
        points = [
            point for metric in named for point in getattr(metric, metric.WhichOneof("data")).data_points
        ]
        return [point for point in points if wanted.items() <= attributes(point).items()]

    def value(self, name, **wanted):
        points = self.points(name, **wanted)
        assert points, name
        return sum(point.as_int for point in points)

    def everything(self):
        return b"".join(each.request.SerializeToString() for each in self.exports)


def listener():
    """A socket that the system connects callers to, and that says nothing. It comes with its URL."""
    server = socket.create_server(("127.0.0.1", 0))
    server.settimeout(PATIENCE)
    return server, f"http://127.0.0.1:{server.getsockname()[1]}"

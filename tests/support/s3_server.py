"""An in-memory S3 stand-in that can fail any request. moto is too slow for that."""

import errno
import hashlib
import io
import os
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

BUCKET = "data"
ERROR_CODES = {403: "AccessDenied", 404: "NoSuchKey", 500: "InternalError", 503: "SlowDown"}


def create_client_environment(endpoint_url):
    """Return the variables that confine an S3 client to the server at `endpoint_url`."""
    return {
        "AWS_ENDPOINT_URL": endpoint_url,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": urlsplit(endpoint_url).hostname,
    }


@dataclass(frozen=True)
class Request:
    index: int
    method: str
    key: str
    query: dict[str, str]
    client: str


@dataclass(frozen=True)
class Fault:
    """An error response. A `status` of None closes the connection in mid-response."""

    status: int | None
    takes_effect: bool = False


class S3Server(ThreadingHTTPServer):
    """Serves one bucket in a thread while it is used as a context manager.

    Attributes:
        objects: The content of each key.
        requests: Every request since it was last cleared.
        select_fault: Returns the `Fault` for a request, or None.
    """

    request_queue_size = 128

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), _RequestHandler)
        self.url = f"http://{host}:{self.server_port}"
        self.objects = {}
        self.uploads = {}
        self.requests = []
        self.select_fault = lambda request: None
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Ignore clients that disconnect."""

    def get_environment(self):
        """Return the variables that confine an S3 client to this server."""
        return create_client_environment(self.url)

    def get_visible_objects(self, prefix=""):
        """Return the objects under `prefix`, except hidden ones and directory markers."""
        return {
            key: content
            for key, content in self.objects.copy().items()
            if key.startswith(prefix) and not key.endswith("/") and "/." not in f"/{key}"
        }


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle_request(self):
        url = urlsplit(self.path)
        bucket, _, key = unquote(url.path).removeprefix("/").partition("/")
        body = self.read_body()
        with self.server.lock:
            query = dict(parse_qsl(url.query, keep_blank_values=True))
            request = Request(
                len(self.server.requests), self.command, key, query, self.client_address[0]
            )
            self.server.requests.append(request)
        fault = self.server.select_fault(request)
        if bucket != BUCKET:
            status, content, headers = 404, b"<Error><Code>NoSuchBucket</Code></Error>", {}
        elif not self.headers.get("Authorization"):
            status, content, headers = format_error(403)
        elif fault is None or fault.takes_effect:
            with self.server.lock:
                status, content, headers = self.apply_request(request, body)
        if fault and fault.status:
            status, content, headers = format_error(fault.status)
        elif fault:
            self.close_connection = True
            if request.method != "GET" or not fault.takes_effect:
                return
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if request.method != "HEAD":
            self.wfile.write(content[: len(content) // 2] if self.close_connection else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_request  # noqa: N815

    def read_body(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            body = read_chunks(self.rfile)
        else:
            size = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(size)
            if len(body) < size:
                raise ConnectionResetError(errno.ECONNRESET)
        is_aws_chunked = "aws-chunked" in self.headers.get("Content-Encoding", "")
        return read_chunks(io.BytesIO(body)) if is_aws_chunked else body

    def apply_request(self, request, body):
        objects, key, query = self.server.objects, request.key, request.query
        if "uploads" in query or "uploadId" in query:
            return self.apply_multipart_request(request, body)
        match request.method:
            case "GET" | "HEAD" if not key:
                return 200, self.list_objects(query.get("prefix", ""), query.get("delimiter")), {}
            case "GET" | "HEAD" if key in objects:
                return self.read_object(objects[key])
            case "PUT" if source := self.headers.get("x-amz-copy-source"):
                objects[key] = objects[unquote(source).removeprefix("/").partition("/")[2]]
                return 200, b"<CopyObjectResult></CopyObjectResult>", {}
            case "PUT":
                objects[key] = body
                return 200, b"", {}
            case "DELETE":
                objects.pop(key, None)
                return 204, b"", {}
        return format_error(404)

    def apply_multipart_request(self, request, body):
        uploads = self.server.uploads
        if "uploads" in request.query:
            upload_id = str(len(uploads))
            uploads[upload_id] = {}
            return 200, f"<Result><UploadId>{upload_id}</UploadId></Result>".encode(), {}
        parts = uploads[request.query["uploadId"]]
        if request.method == "PUT":
            parts[int(request.query["partNumber"])] = body
            return 200, b"", {"ETag": '"part"'}
        self.server.objects[request.key] = b"".join(parts[number] for number in sorted(parts))
        return 200, b"<CompleteMultipartUploadResult></CompleteMultipartUploadResult>", {}

    def read_object(self, content):
        headers = {"Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        if byte_range := self.headers.get("Range"):
            start, end = map(int, byte_range.removeprefix("bytes=").split("-"))
            return 206, content[start : end + 1], headers
        return 200, content, headers | {"ETag": f'"{hashlib.md5(content).hexdigest()}"'}

    def list_objects(self, prefix, delimiter):
        entries = {}
        for key, content in sorted(self.server.objects.items()):
            if not key.startswith(prefix):
                continue
            if delimiter and delimiter in key.removeprefix(prefix):
                name = key[: key.index(delimiter, len(prefix)) + 1]
                entries[name] = f"<CommonPrefixes><Prefix>{escape(name)}</Prefix></CommonPrefixes>"
            else:
                size = len(content)
                entries[key] = f"<Contents><Key>{escape(key)}</Key><Size>{size}</Size></Contents>"
        body = f"<KeyCount>{len(entries)}</KeyCount>{''.join(entries.values())}"
        return f"<ListBucketResult>{body}</ListBucketResult>".encode()


def format_error(status):
    return status, f"<Error><Code>{ERROR_CODES[status]}</Code></Error>".encode(), {}


def read_chunks(file):
    chunks = []
    while size := int(file.readline().partition(b";")[0], 16):
        chunks.append(file.read(size))
        file.readline()
    while file.readline().strip():  # Trailers.
        pass
    return b"".join(chunks)

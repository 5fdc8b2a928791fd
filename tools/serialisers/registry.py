"""A mock Schema Registry on loopback. It wants TLS, a client's certificate and a password."""

import base64
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from protoc import compile_files

USER_INFO = "ada:secret"
Json = dict[str, Any]


def make_certificates(folder: Path) -> None:
    """Writes the certificates and keys `ca`, `server`, `client` and `stranger`."""
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for name, more in {
        "ca": ["-addext", "keyUsage=keyCertSign"],
        "stranger": [],
        "server": [*signed, "-addext", "subjectAltName=IP:127.0.0.1"],
        "client": signed,
    }.items():
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
        command = ["openssl", "req", "-x509", *key, *files, *more]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


class Registry:
    def __init__(self, certificates: Path) -> None:
        self.schemas: list[Json] = []
        self.subjects: dict[str, list[int]] = {}
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                expected = "Basic " + base64.b64encode(USER_INFO.encode()).decode()
                answer: Json = {"error_code": 401, "message": "who are you?"}
                if self.headers.get("Authorization") == expected:
                    answer = registry.answer(self.path, json.loads(body or "{}"))
                reply = json.dumps(answer).encode()
                self.send_response(int(str(answer.get("error_code", 200))[:3]))
                self.send_header("Content-Length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

            do_POST = do_GET

            def log_message(self, format: str, *args: Any) -> None:
                pass

        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates / "ca.pem")
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_cert_chain(certificates / "server.pem", certificates / "server.key")
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        self.url = f"https://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def answer(self, target: str, body: Json) -> Json:
        url = urlsplit(target)
        schema = {
            "schemaType": body.get("schemaType") or "AVRO",
            "schema": body.get("schema"),
            "references": body.get("references") or [],
        }
        known = self.schemas.index(schema) + 1 if schema in self.schemas else None
        match [unquote(part) for part in url.path.strip("/").split("/")]:
            case ["schemas", "ids", number] if 0 < int(number) <= len(self.schemas):
                return self.spelt(int(number), url.query)
            case ["subjects", subject, "versions"]:
                if known is None:
                    self.schemas.append(schema)
                    known = len(self.schemas)
                if known not in self.subjects.setdefault(subject, []):
                    self.subjects[subject].append(known)
                return self.version(subject, known, "")
            case ["subjects", subject] if known and known in self.subjects.get(subject, []):
                return self.version(subject, known, "")
            case ["subjects", subject, "versions", version] if subject in self.subjects:
                index = -1 if version == "latest" else int(version) - 1
                return self.version(subject, self.subjects[subject][index], url.query)
            case ["compatibility", *_]:
                return {"is_compatible": True}
        return {"error_code": 40401, "message": "not found"}

    def version(self, subject: str, number: int, query: str) -> Json:
        version = self.subjects[subject].index(number) + 1
        return {"subject": subject, "version": version, "id": number, **self.spelt(number, query)}

    def spelt(self, number: int, query: str) -> Json:
        schema = self.schemas[number - 1]
        if "format=serialized" not in query or not schema["schema"].startswith("syntax"):
            return schema
        [file] = compile_files({"default": schema["schema"]})
        return {**schema, "schema": base64.b64encode(file.SerializeToString()).decode()}

"""Compiles `.proto` text with the real protoc."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

KNOWN = Path(__file__).parents[2] / "crates/millbeck-registry/src/languages/protos"


def compile_files(files: dict[str, str]) -> list[FileDescriptorProto]:
    """Gives the descriptors of these files, in order. They may import each other."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "confluent/type").mkdir(parents=True)
        shutil.copy(KNOWN / "meta.proto", folder / "confluent")
        shutil.copy(KNOWN / "decimal.proto", folder / "confluent/type")
        for path, text in files.items():
            (folder / path).write_text(text)
        # Google's own `google/type` files are among the installed packages.
        imports = ["-I.", f"-I{sysconfig.get_path('purelib')}"]
        command = [sys.executable, "-m", "grpc_tools.protoc", *imports, "-oset", *files]
        subprocess.run(command, cwd=folder, check=True)
        return list(FileDescriptorSet.FromString((folder / "set").read_bytes()).file)

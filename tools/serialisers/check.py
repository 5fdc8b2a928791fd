"""Checks that Millbeck and confluent-kafka's serialisers read each other's records.

Usage: check.py MILLBECK. Records go in and out of the embedded log as BYTES, so no broker is needed.
"""

import base64
import json
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, json_format, message_factory
from protoc import compile_files
from registry import USER_INFO, Registry, make_certificates

MILLBECK = sys.argv.pop(1)
INPUT = SerializationContext("input", MessageField.VALUE)
OUTPUT = SerializationContext("output", MessageField.VALUE)
NOON = datetime(2031, 4, 5, 12, tzinfo=UTC)
NOON_MS = int(NOON.timestamp() * 1000)

# What each language's first record is to SQL.
ORDER = {"ID": -7, "NOTE": "café", "TAGS": ["a", ""], "FEES": {"tax": 2}, "TO": {"TOWN": "Hull"}}


def pairs(entries: dict[str, int]) -> list[dict[str, Any]]:
    return [{"key": key, "value": value} for key, value in entries.items()]


def message_classes(files: dict[str, str]) -> Callable[[str], Any]:
    pool = descriptor_pool.DescriptorPool()
    for name in ["google/protobuf/timestamp.proto"]:
        pool.AddSerializedFile(descriptor_pool.Default().FindFileByName(name).serialized_pb)
    for file in compile_files(files):
        pool.AddSerializedFile(file.SerializeToString())
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


class Serialisers(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        make_certificates(self.folder)
        self.registry = Registry(self.folder)
        self.client = SchemaRegistryClient(
            {
                "url": self.registry.url,
                "basic.auth.user.info": USER_INFO,
                "ssl.ca.location": str(self.folder / "ca.pem"),
                "ssl.certificate.location": str(self.folder / "client.pem"),
                "ssl.key.location": str(self.folder / "client.key"),
            }
        )

    def millbeck(self, sql: str, trusted: str = "ca") -> subprocess.CompletedProcess[str]:
        settings = {
            "url": self.registry.url,
            "basic.auth.user.info": USER_INFO,
            "ssl.truststore.location": self.folder / f"{trusted}.pem",
            "ssl.keystore.location": self.folder / "client.key",
            "ssl.certificate.location": self.folder / "client.pem",
            "retries.wait.ms": 0,
        }
        flags = [f"--set=ksql.schema.registry.{name}={value}" for name, value in settings.items()]
        command = [MILLBECK, "run", "--format=json", *flags, "-e", sql]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)

    def copy(self, name: str, records: list[Any], more: str = "", sink: str = "") -> Any:
        """Copies records with inferred columns. Gives the rows as SQL saw them, and the copies."""
        values = ", ".join(f"('{base64.b64encode(record).decode()}')" for record in records)
        ran = self.millbeck(
            f"""CREATE STREAM raw_input (b BYTES) WITH (KAFKA_TOPIC='input', VALUE_FORMAT='KAFKA');
                CREATE STREAM input WITH (KAFKA_TOPIC='input', VALUE_FORMAT='{name}' {more});
                CREATE STREAM output WITH (KAFKA_TOPIC='output' {sink}) AS SELECT * FROM input;
                CREATE STREAM seen WITH (KAFKA_TOPIC='seen', VALUE_FORMAT='JSON') AS SELECT * FROM input;
                CREATE STREAM raw_output (b BYTES) WITH (KAFKA_TOPIC='output', VALUE_FORMAT='KAFKA');
                CREATE STREAM raw_seen (b BYTES) WITH (KAFKA_TOPIC='seen', VALUE_FORMAT='KAFKA');
                INSERT INTO raw_input VALUES {values};
                SELECT b FROM raw_seen;
                SELECT b FROM raw_output;"""
        )
        self.assertEqual(ran.returncode, 0, ran.stderr)
        lines = [
            base64.b64decode(json.loads(line)["B"]) for line in ran.stdout.splitlines() if line
        ]
        self.assertEqual(len(lines), 2 * len(records), ran.stderr)
        return [json.loads(line) for line in lines[: len(records)]], lines[len(records) :]

    def reference(self, name: str, language: str, schema: Any) -> list[SchemaReference]:
        self.client.register_schema("place", Schema(json.dumps(schema), language))
        return [SchemaReference(name, "place", 1)]

    def test_avro(self) -> None:
        def record(name: str, **fields: Any) -> Any:
            listed = [{"name": field, "type": kind} for field, kind in fields.items()]
            return {"type": "record", "name": name, "fields": listed}

        references = self.reference("Place", "AVRO", record("Place", town="string"))
        schema = record(
            "Order",
            id="long",
            note=["null", "string"],
            tags={"type": "array", "items": "string"},
            fees={"type": "map", "values": "int"},
            to="Place",
            at={"type": "long", "logicalType": "timestamp-millis"},
            due={"type": "int", "logicalType": "date"},
            price={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
        )
        times = {"at": NOON, "due": date(1970, 1, 4), "price": Decimal("-1.25")}
        order = {"id": -7, "note": "café", "tags": ["a", ""], "fees": {"tax": 2}, **times}
        older = AvroSerializer(self.client, json.dumps(record("Order", gone="double", id="int")))
        newer = AvroSerializer(self.client, Schema(json.dumps(schema), "AVRO", references))
        old = older({"gone": 0.5, "id": 3}, INPUT)
        rows, copies = self.copy("AVRO", [newer({**order, "to": {"town": "Hull"}}, INPUT), old])
        self.assertEqual(rows[0], {**ORDER, "AT": NOON_MS, "DUE": 3, "PRICE": -1.25})
        self.assertEqual(rows[1], {**dict.fromkeys(rows[0]), "ID": 3})
        read = [AvroDeserializer(self.client)(copy, OUTPUT) for copy in copies]
        upper = {name.upper(): value for name, value in times.items()}
        self.assertEqual(read, [{**ORDER, "FEES": pairs({"tax": 2}), **upper}, rows[1]])

    def protobuf_order(self) -> Any:
        order = """syntax = "proto3"; package shop;
            import "place.proto"; import "google/protobuf/timestamp.proto";
            message Other { int32 other = 1; }
            message Order {
              sint64 id = 1; string note = 2; repeated string tags = 3; map<string, int32> fees = 4;
              Place to = 5; google.protobuf.Timestamp at = 6; repeated double sizes = 7;
            }"""
        place = 'syntax = "proto3"; package shop; message Place { string town = 1; }'
        kind = message_classes({"place.proto": place, "order.proto": order})("shop.Order")
        fields = {"note": "café", "tags": ["a", ""], "fees": {"tax": 2}, "to": {"town": "Hull"}}
        return kind(id=-7, at=NOON, sizes=[0.5, 0], **fields)

    def test_protobuf(self) -> None:
        order = self.protobuf_order()
        written = ProtobufSerializer(type(order), self.client)(order, INPUT)
        rows, copies = self.copy("PROTOBUF", [written], ", VALUE_SCHEMA_FULL_NAME='shop.Order'")
        self.assertEqual(rows, [{**ORDER, "AT": NOON_MS, "SIZES": [0.5, 0]}])
        text = self.registry.schemas[self.registry.subjects["output-value"][-1] - 1]["schema"]
        kind = message_classes({"default": text})("ConnectDefault1")
        read = ProtobufDeserializer(kind, None, self.client)(copies[0], OUTPUT)
        spelt = {"ID": "-7", "FEES": pairs({"tax": 2}), "AT": "2031-04-05T12:00:00Z"}
        shown = json_format.MessageToDict(read, preserving_proto_field_name=True)
        self.assertEqual(shown, {**ORDER, **spelt, "SIZES": [0.5, 0]})

    def test_protobuf_with_its_own_schema(self) -> None:
        order = self.protobuf_order()
        written = ProtobufSerializer(type(order), self.client)(order, INPUT)
        number = self.registry.subjects["input-value"][-1]
        pinned = f", VALUE_SCHEMA_ID={number}, VALUE_SCHEMA_FULL_NAME='shop.Order'"
        _, copies = self.copy("PROTOBUF", [written], pinned, pinned)
        self.assertEqual(copies, [written])
        read = ProtobufDeserializer(type(order), None, self.client)(copies[0], OUTPUT)
        self.assertEqual(read, order)

    def test_json_schema(self) -> None:
        text = {"type": "string"}
        place = {"type": "object", "properties": {"town": text}}
        references = self.reference("place.json", "JSON", place)
        properties = {
            "id": {"type": "integer"},
            "note": {"type": ["string", "null"]},
            "tags": {"type": "array", "items": text},
            "fees": {"type": "object", "additionalProperties": {"type": "integer"}},
            "to": {"$ref": "place.json"},
        }
        schema = json.dumps({"title": "Order", "type": "object", "properties": properties})
        write = JSONSerializer(Schema(schema, "JSON", references), self.client)
        order = {"id": -7, "note": "café", "tags": ["a", ""], "fees": {"tax": 2}}
        records = [write({**order, "to": {"town": "Hull"}}, INPUT), write({}, INPUT)]
        rows, copies = self.copy("JSON_SR", records)
        self.assertEqual(rows, [ORDER, dict.fromkeys(ORDER)])
        # This checks each record against the schema that Millbeck registered.
        read = JSONDeserializer(None, schema_registry_client=self.client)
        self.assertEqual(read(copies[0], OUTPUT), {**ORDER, "FEES": pairs({"tax": 2})})
        self.assertEqual(read(copies[1], OUTPUT), rows[1])

    def test_protoc_takes_the_schema_of_every_type(self) -> None:
        columns = (
            "a DECIMAL(6, 2), b DATE, c TIME, d TIMESTAMP, e BYTES, f MAP<STRING, STRUCT<g INT>>"
        )
        nulls = "VALUE_PROTOBUF_NULLABLE_REPRESENTATION='WRAPPER'"
        ran = self.millbeck(f"CREATE STREAM s ({columns}) WITH (VALUE_FORMAT='PROTOBUF', {nulls});")
        self.assertEqual(ran.returncode, 0, ran.stderr)
        [file] = compile_files({"default": self.registry.schemas[0]["schema"]})
        self.assertEqual(len(file.message_type[0].field), 6)

    def test_a_server_that_is_not_trusted_is_told_nothing(self) -> None:
        ran = self.millbeck("CREATE STREAM s (a INT) WITH (VALUE_FORMAT='AVRO');", "stranger")
        self.assertIn("certificate", ran.stderr)
        self.assertNotIn("secret", ran.stderr)
        self.assertEqual((ran.returncode, self.registry.schemas), (1, []))


if __name__ == "__main__":
    unittest.main()

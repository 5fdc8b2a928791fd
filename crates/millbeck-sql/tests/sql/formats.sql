-- Formats that have schemas, with the registry that is kept in the log.

--@test: every type passes through every format
CREATE STREAM parcels (id INT KEY, fragile BOOLEAN, kg DOUBLE, price DECIMAL(6, 2), label BYTES, sent TIMESTAMP,
  due DATE, opens TIME, stops ARRAY<STRING>, fees MAP<STRING, BIGINT>, box STRUCT<w INT, note STRING>) WITH (FORMAT='AVRO');
CREATE STREAM b WITH (FORMAT='PROTOBUF', VALUE_PROTOBUF_NULLABLE_REPRESENTATION='OPTIONAL') AS SELECT * FROM parcels;
CREATE STREAM c WITH (FORMAT='JSON_SR') AS SELECT * FROM b;
CREATE STREAM d WITH (FORMAT='PROTOBUF_NOSR', VALUE_PROTOBUF_NULLABLE_REPRESENTATION='WRAPPER') AS SELECT * FROM c;
INSERT INTO parcels VALUES (1, false, 2.5, -9.99, 'AAE=', '1969-12-31T23:59:59.999', '2031-02-28', '23:59:59',
  ARRAY['a', ''], MAP('tax' := 0), STRUCT(w := 0));
ASSERT VALUES d VALUES (1, false, 2.5, -9.99, 'AAE=', '1969-12-31T23:59:59.999', '2031-02-28', '23:59:59',
  ARRAY['a', ''], MAP('tax' := 0), STRUCT(w := 0));

--@test: plain Protobuf has no null
CREATE STREAM parcels (kg INT, note STRING, stops ARRAY<INT>) WITH (VALUE_FORMAT='PROTOBUF');
CREATE STREAM seen WITH (VALUE_FORMAT='JSON') AS SELECT kg, note, ARRAY_LENGTH(stops) AS stops FROM parcels;
INSERT INTO parcels (kg) VALUES (NULL);
ASSERT VALUES seen VALUES (0, '', 0);

--@test: columns that are not listed come from the subject, and stay as they were found
CREATE TABLE depots (region STRING PRIMARY KEY, code INT PRIMARY KEY, `town` STRING) WITH (KAFKA_TOPIC='d', FORMAT='AVRO');
CREATE TABLE inferred WITH (KAFKA_TOPIC='d', FORMAT='AVRO');
CREATE TABLE exact WITH (KAFKA_TOPIC='d', FORMAT='AVRO', VALUE_SCHEMA_ID=2);
CREATE STREAM wider (region STRING KEY, code INT KEY, `town` STRING, bays INT) WITH (KAFKA_TOPIC='d', FORMAT='AVRO');
CREATE TABLE towns AS SELECT * FROM inferred;
INSERT INTO wider VALUES ('N', 1, 'Hull', 4);
ASSERT TABLE inferred (rowkey STRUCT<region STRING, code INT> PRIMARY KEY, town STRING);
ASSERT TABLE exact (rowkey STRUCT<region STRING, code INT> PRIMARY KEY, `town` STRING);
ASSERT VALUES towns VALUES (STRUCT(region := 'N', code := 1), 'Hull');

--@test: keys of different schemas meet in a join
CREATE STREAM parcels (depot INT KEY, kg INT) WITH (FORMAT='PROTOBUF');
CREATE TABLE depots (id INT PRIMARY KEY, town STRING) WITH (FORMAT='AVRO');
CREATE STREAM placed AS SELECT depot, kg, town FROM parcels JOIN depots ON depot = id;
INSERT INTO depots VALUES (0, 'Hull');
INSERT INTO parcels VALUES (0, 3);
ASSERT VALUES placed VALUES (0, 3, 'Hull');

--@test: a replaced query adds a version, which older readers follow
CREATE STREAM parcels (kg INT, note STRING) WITH (VALUE_FORMAT='AVRO');
CREATE STREAM light AS SELECT kg FROM parcels;
CREATE STREAM twice AS SELECT kg * 2 AS kg FROM light;
INSERT INTO parcels VALUES (1, 'a');
CREATE OR REPLACE STREAM light AS SELECT kg, note FROM parcels;
INSERT INTO parcels VALUES (2, 'b');
ASSERT VALUES twice VALUES (2), (4);
ASSERT VALUES light VALUES (1, NULL), (2, 'b');

--@test: a sink cannot break its subject
--@expected.message: it cannot read version 1: in KG, the union has no place for string
CREATE STREAM parcels (kg INT) WITH (VALUE_FORMAT='AVRO');
CREATE STREAM old (kg STRING) WITH (KAFKA_TOPIC='out', VALUE_FORMAT='AVRO');
CREATE STREAM fresh WITH (KAFKA_TOPIC='out') AS SELECT * FROM parcels;

--@test: deleting a topic frees its subjects
CREATE STREAM parcels (kg INT) WITH (VALUE_FORMAT='AVRO');
CREATE STREAM old (kg STRING) WITH (KAFKA_TOPIC='out', VALUE_FORMAT='AVRO');
ASSERT SCHEMA SUBJECT 'out-value' ID 2;
DROP STREAM old DELETE TOPIC;
ASSERT NOT EXISTS SCHEMA SUBJECT 'out-value';
CREATE STREAM fresh WITH (KAFKA_TOPIC='out') AS SELECT * FROM parcels;
INSERT INTO parcels VALUES (1);
ASSERT VALUES fresh VALUES (1);

--@test: a sink's columns are the first of its given schema
--@expected.message: value column 1 is `NOTE` STRING, and the schema's field 1 is not
CREATE STREAM parcels (kg INT, note STRING) WITH (VALUE_FORMAT='AVRO');
CREATE STREAM notes WITH (VALUE_SCHEMA_ID=1) AS SELECT note FROM parcels;

--@test: a schema of another language is refused
--@expected.message: schema 1 is in Avro, and this format needs Protobuf
CREATE STREAM parcels (kg INT) WITH (VALUE_FORMAT='AVRO');
CREATE STREAM again WITH (VALUE_FORMAT='PROTOBUF', VALUE_SCHEMA_ID=1);

--@test: with no columns and no subject there is nothing to go by
--@expected.message: the Schema Registry has no subject PARCELS-value
CREATE STREAM parcels WITH (FORMAT='AVRO');

--@test: a key and a value cannot supply one name
--@expected.message: the key and the value both have a column KG
CREATE STREAM parcels (kg INT) WITH (KAFKA_TOPIC='p', VALUE_FORMAT='AVRO');
CREATE STREAM again (kg INT KEY) WITH (KAFKA_TOPIC='p', VALUE_FORMAT='AVRO');

--@test: in strict mode a stream with no key has no key format
--@expected.message: PARTITION BY NULL leaves no key
CREATE STREAM parcels (id INT KEY, kg INT);
SET 'millbeck.strict' = 'true';
CREATE STREAM loose WITH (KEY_FORMAT='JSON') AS SELECT * FROM parcels PARTITION BY NULL;

--@test: a decimal that rounding has lengthened is written and read
CREATE STREAM prices (price DECIMAL(2, 1));
CREATE STREAM a WITH (VALUE_FORMAT='AVRO') AS SELECT CEIL(price) AS price FROM prices;
CREATE STREAM b WITH (VALUE_FORMAT='PROTOBUF') AS SELECT * FROM a;
CREATE STREAM c AS SELECT CAST(price AS INT) AS price FROM b;
INSERT INTO prices VALUES (9.5);
ASSERT VALUES c VALUES (10);

--@test: a null from PARTITION BY is still a Protobuf message
CREATE STREAM parcels (depot INT, kg INT);
CREATE STREAM framed WITH (KEY_FORMAT='PROTOBUF') AS SELECT * FROM parcels PARTITION BY depot;
CREATE STREAM alone WITH (KEY_FORMAT='PROTOBUF_NOSR') AS SELECT * FROM parcels PARTITION BY depot;
CREATE STREAM bare WITH (KEY_FORMAT='AVRO') AS SELECT * FROM parcels PARTITION BY depot;
CREATE STREAM copied WITH (KEY_FORMAT='PROTOBUF') AS SELECT * FROM bare;
INSERT INTO parcels VALUES (NULL, 3), (7, 4);
ASSERT VALUES framed VALUES (0, 3), (7, 4);
ASSERT VALUES alone VALUES (0, 3), (7, 4);
ASSERT VALUES bare VALUES (NULL, 3), (7, 4);
ASSERT VALUES copied VALUES (NULL, 3), (7, 4);

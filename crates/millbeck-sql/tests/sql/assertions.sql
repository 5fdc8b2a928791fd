-- Each assertion fails when it should.
RUN SCRIPT 'included/trips.sql';
INSERT INTO trips (rowtime, cab, km) VALUES (9, 'a', 1);

--@test: another value
--@expected.message: expected KM to be 2, but it is 1; the record is CAB='a', KM=1, FARE=NULL, ROWTIME=9
ASSERT VALUES trips (cab, km) VALUES ('a', 2);

--@test: another time
--@expected.message: expected ROWTIME to be 8, but it is 9
ASSERT VALUES trips (rowtime) VALUES (8);

--@test: a record is read once
--@expected.message: TRIPS has no more records
ASSERT VALUES trips (km) VALUES (1), (1);

--@test: a record is left
--@expected.message: TRIPS has another record: CAB='a'
ASSERT NO MORE VALUES trips;

--@test: a value where a null is expected
--@expected.message: the value of the next record of TRIPS is not null
ASSERT NULL VALUES trips (cab) KEY ('a');

--@test: a null where a value is expected
--@expected.message: the value of the next record of TRIPS is null
INSERT INTO trips KEY ('b');
ASSERT VALUES trips (cab) VALUES ('a'), ('b');

--@test: another kind
--@expected.message: TRIPS is a stream
ASSERT TABLE trips (cab STRING PRIMARY KEY, km INT, fare DECIMAL(6, 2));

--@test: other columns
--@expected.message: the columns of TRIPS are (CAB STRING KEY, KM INTEGER, FARE DECIMAL(6, 2))
ASSERT STREAM trips (cab STRING, km INT, fare DECIMAL(6, 2));

--@test: another format
--@expected.message: the KEY_FORMAT of TRIPS is 'KAFKA'
ASSERT STREAM trips (cab STRING KEY, km INT, fare DECIMAL(6, 2)) WITH (FORMAT='JSON');

--@test: another topic
--@expected.error: any class will do
ASSERT TOPIC trips TIMEOUT 0 SECONDS;

--@test: the order of a map does not count
CREATE STREAM tags (m MAP<STRING, INT>);
INSERT INTO tags VALUES (MAP('Aa' := 1, 'BB' := 2));
ASSERT VALUES tags VALUES (MAP('BB' := 2, 'Aa' := 1));

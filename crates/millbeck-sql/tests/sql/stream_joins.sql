--@test: both bounds of WITHIN are inclusive
CREATE STREAM views (ad INT KEY, page STRING);
CREATE STREAM clicks (ad INT KEY, button STRING);
CREATE STREAM hits AS SELECT v.ad, page, button FROM views v JOIN clicks c WITHIN (2 SECONDS, 5 SECONDS) ON v.ad = c.ad;
INSERT INTO views (ROWTIME, ad, page) VALUES (10000, 1, 'home');
INSERT INTO clicks (ROWTIME, ad, button) VALUES (7999, 1, 'early'), (8000, 1, 'first'), (15001, 1, 'late'), (9000, 2, 'other'), (15000, 1, 'last');
ASSERT VALUES hits (ROWTIME, v_ad, page, button) VALUES (10000, 1, 'home', 'first');
ASSERT VALUES hits (ROWTIME, v_ad, page, button) VALUES (15000, 1, 'home', 'last');
ASSERT NO MORE VALUES hits;

--@test: without a grace, a left join pads at once and matches later too
CREATE STREAM views (ad INT KEY, page STRING);
CREATE STREAM clicks (ad INT KEY, button STRING);
CREATE STREAM hits AS SELECT v.ad, page, button FROM views v LEFT JOIN clicks c WITHIN 1 SECOND ON c.ad = v.ad;
INSERT INTO views (ROWTIME, ad, page) VALUES (0, 1, 'home');
INSERT INTO clicks (ROWTIME, ad, button) VALUES (500, 1, 'buy');
ASSERT VALUES hits (page, button) VALUES ('home', NULL);
ASSERT VALUES hits (page, button) VALUES ('home', 'buy');
ASSERT NO MORE VALUES hits;

--@test: with a grace, only a row that never matched is padded
CREATE STREAM views (ad INT KEY, page STRING);
CREATE STREAM clicks (ad INT KEY, button STRING);
CREATE STREAM hits AS SELECT v.ad, page, button FROM views v LEFT JOIN clicks c WITHIN 1 SECOND GRACE PERIOD 1 SECOND ON v.ad = c.ad;
INSERT INTO views (ROWTIME, ad, page) VALUES (0, 1, 'home'), (10, 2, 'shop');
INSERT INTO clicks (ROWTIME, ad, button) VALUES (500, 1, 'buy'), (2011, 3, 'help');
ASSERT VALUES hits (ROWTIME, page, button) VALUES (500, 'home', 'buy');
ASSERT VALUES hits (ROWTIME, page, button) VALUES (10, 'shop', NULL);
ASSERT NO MORE VALUES hits;

--@test: a right join keeps the right side, and its key
CREATE STREAM views (ad INT KEY, page STRING);
CREATE STREAM clicks (ad INT KEY, button STRING);
CREATE STREAM hits AS SELECT * FROM views v RIGHT JOIN clicks c WITHIN 1 SECOND ON v.ad = c.ad;
INSERT INTO views (ROWTIME, ad, page) VALUES (0, 1, 'home');
INSERT INTO clicks (ROWTIME, ad, button) VALUES (1, 2, 'help'), (2, 1, 'buy');
ASSERT VALUES hits (v_ad, v_page, c_ad, c_button) VALUES (2, NULL, 2, 'help');
ASSERT VALUES hits (v_ad, v_page, c_ad, c_button) VALUES (1, 'home', 1, 'buy');
ASSERT NO MORE VALUES hits;

--@test: a full join has a key of its own, which expressions can read
CREATE STREAM views (rowkey INT KEY, page STRING);
CREATE STREAM clicks (ad INT KEY, button STRING);
CREATE STREAM hits AS SELECT *, rowkey_1 * 10 AS tens FROM views v FULL JOIN clicks c WITHIN 1 SECOND ON v.rowkey = c.ad WHERE rowkey_1 > 1;
INSERT INTO views (ROWTIME, rowkey, page) VALUES (0, 1, 'hidden'), (0, 2, 'home');
INSERT INTO clicks (ROWTIME, ad, button) VALUES (1, 3, 'help');
ASSERT VALUES hits (rowkey_1, v_rowkey, c_ad, tens) VALUES (2, 2, NULL, 20);
ASSERT VALUES hits (rowkey_1, v_rowkey, c_ad, tens) VALUES (3, NULL, 3, 30);
ASSERT NO MORE VALUES hits;

--@test: both sides are rekeyed by expressions, and a null matches nothing
CREATE STREAM sent (id INT KEY, name STRING) WITH (PARTITIONS=3);
CREATE STREAM seen (who STRING, at_desk INT) WITH (PARTITIONS=2);
CREATE STREAM met AS SELECT ROWKEY AS person, id, at_desk FROM sent LEFT JOIN seen WITHIN 1 HOUR ON UCASE(name) = UCASE(who);
INSERT INTO seen (ROWTIME, who, at_desk) VALUES (0, 'Ada', 4), (0, NULL, 5);
INSERT INTO sent (ROWTIME, id, name) VALUES (1, 1, 'aDA');
ASSERT VALUES met (person, id, at_desk) VALUES ('ADA', 1, 4);
INSERT INTO sent (ROWTIME, id, name) VALUES (2, 2, NULL);
ASSERT VALUES met (person, id, at_desk) VALUES (NULL, 2, NULL);
ASSERT NO MORE VALUES met;

--@test: a join on two columns is a join on two structs
CREATE STREAM planned (line INT, stop STRING, due INT) WITH (KEY_FORMAT='JSON');
CREATE STREAM actual (line INT, stop STRING, came INT);
CREATE STREAM delays AS SELECT ROWKEY AS visit, came - due AS delay FROM planned p JOIN actual a WITHIN 1 HOUR
  ON STRUCT(line := p.line, stop := p.stop) = STRUCT(line := a.line, stop := a.stop);
INSERT INTO planned (ROWTIME, line, stop, due) VALUES (0, 7, 'mill', 10), (0, 7, 'beck', 20);
INSERT INTO actual (ROWTIME, line, stop, came) VALUES (1, 7, 'beck', 23);
ASSERT VALUES delays (visit, delay) VALUES (STRUCT(line := 7, stop := 'beck'), 3);
ASSERT NO MORE VALUES delays;

--@test: sides with different key formats and partition counts meet
CREATE STREAM views (ad INT KEY, page STRING) WITH (KEY_FORMAT='DELIMITED', PARTITIONS=3);
CREATE STREAM clicks (ad INT KEY, button STRING) WITH (PARTITIONS=5);
CREATE STREAM hits WITH (KEY_FORMAT='JSON') AS SELECT c.ad, page, button FROM views v JOIN clicks c WITHIN 1 SECOND ON v.ad = c.ad;
INSERT INTO views (ROWTIME, ad, page) VALUES (0, 41, 'home');
INSERT INTO clicks (ROWTIME, ad, button) VALUES (1, 41, 'buy');
ASSERT VALUES hits (c_ad, page, button) VALUES (41, 'home', 'buy');
ASSERT NO MORE VALUES hits;

--@test: a chain rekeys only when its next condition needs it, and each side keeps its pseudocolumns
CREATE STREAM orders (id INT KEY, buyer STRING);
CREATE STREAM payments (id INT KEY, paid INT);
CREATE TABLE buyers (name STRING PRIMARY KEY, town STRING);
CREATE STREAM settled AS
  SELECT buyer, o.id, paid, town, o.ROWTIME, p.ROWTIME, p.ROWOFFSET, b.ROWTIME
  FROM orders o JOIN payments p WITHIN 1 MINUTE ON o.id = p.id LEFT JOIN buyers b ON buyer = name;
INSERT INTO buyers (ROWTIME, name, town) VALUES (1, 'ada', 'Leeds');
INSERT INTO orders (ROWTIME, id, buyer) VALUES (2, 9, 'ada');
INSERT INTO payments (ROWTIME, id, paid) VALUES (3, 8, 1), (4, 9, 30);
ASSERT VALUES settled (buyer, o_id, paid, town, o_rowtime, p_rowtime, p_rowoffset, b_rowtime) VALUES ('ada', 9, 30, 'Leeds', 2, 4, 1, 1);
ASSERT NO MORE VALUES settled;

--@test: a join is grouped and windowed
CREATE STREAM views (ad INT KEY, page STRING);
CREATE STREAM clicks (ad INT KEY, worth INT);
CREATE TABLE takings AS SELECT page, SUM(worth) AS total, WINDOWSTART AS since
  FROM views v JOIN clicks c WITHIN 1 SECOND ON v.ad = c.ad WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page;
INSERT INTO views (ROWTIME, ad, page) VALUES (900, 1, 'home'), (900, 2, 'home');
INSERT INTO clicks (ROWTIME, ad, worth) VALUES (1100, 1, 3), (1200, 2, 4);
ASSERT VALUES takings (page, total, since) VALUES ('home', 3, 1000);
ASSERT VALUES takings (page, total, since) VALUES ('home', 7, 1000);
ASSERT NO MORE VALUES takings;

--@test: windowed streams match on key and window
CREATE STREAM readings (gauge INT KEY, level INT);
CREATE TABLE highs AS SELECT gauge, MAX(level) AS high FROM readings WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY gauge EMIT FINAL;
CREATE TABLE lows AS SELECT gauge, MIN(level) AS low FROM readings WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY gauge EMIT FINAL;
CREATE STREAM h (gauge INT KEY, high INT) WITH (KAFKA_TOPIC='HIGHS', WINDOW_TYPE='TUMBLING', WINDOW_SIZE='1 SECOND');
CREATE STREAM l (gauge INT KEY, low INT) WITH (KAFKA_TOPIC='LOWS', WINDOW_TYPE='TUMBLING', WINDOW_SIZE='1 SECOND');
CREATE STREAM ranges AS SELECT h.gauge, high - low AS spread, h.WINDOWEND FROM h JOIN l WITHIN 1 HOUR ON h.gauge = l.gauge;
INSERT INTO readings (ROWTIME, gauge, level) VALUES (0, 1, 5), (10, 1, 9), (1000, 1, 20), (1010, 1, 21), (2000, 1, 0);
ASSERT VALUES ranges (h_gauge, spread, h_windowend) VALUES (1, 4, 1000);
ASSERT VALUES ranges (h_gauge, spread, h_windowend) VALUES (1, 1, 2000);
ASSERT NO MORE VALUES ranges;

--@test: in strict mode too, tumbling windows join hopping ones of their size
CREATE STREAM readings (gauge INT KEY, level INT);
CREATE TABLE highs AS SELECT gauge, MAX(level) AS high FROM readings WINDOW TUMBLING (SIZE 2 SECONDS) GROUP BY gauge;
CREATE TABLE lows AS SELECT gauge, MIN(level) AS low FROM readings WINDOW HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND) GROUP BY gauge;
CREATE STREAM h (gauge INT KEY, high INT) WITH (KAFKA_TOPIC='HIGHS', WINDOW_TYPE='TUMBLING', WINDOW_SIZE='2 SECONDS');
CREATE STREAM l (gauge INT KEY, low INT) WITH (KAFKA_TOPIC='LOWS', WINDOW_TYPE='HOPPING', WINDOW_SIZE='2 SECONDS');
SET 'millbeck.strict' = 'true';
CREATE STREAM ranges AS SELECT h.gauge, high, low, l.WINDOWSTART FROM h JOIN l WITHIN 1 HOUR ON h.gauge = l.gauge;
INSERT INTO readings (ROWTIME, gauge, level) VALUES (2500, 1, 5);
ASSERT VALUES ranges (h_gauge, high, low, l_windowstart) VALUES (1, 5, 5, 2000);
ASSERT NO MORE VALUES ranges;

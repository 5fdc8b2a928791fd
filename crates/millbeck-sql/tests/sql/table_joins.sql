--@test: an inner join of tables follows both sides
CREATE TABLE stock (item INT PRIMARY KEY, units INT);
CREATE TABLE prices (item INT PRIMARY KEY, price INT);
CREATE TABLE worth AS SELECT s.item, units * price AS total FROM stock s JOIN prices p ON s.item = p.item;
INSERT INTO stock VALUES (1, 10);
INSERT INTO prices VALUES (1, 3);
INSERT INTO stock VALUES (1, 20);
INSERT INTO prices VALUES (1, 4);
ASSERT VALUES worth (s_item, total) VALUES (1, 30);
ASSERT VALUES worth (s_item, total) VALUES (1, 60);
ASSERT VALUES worth (s_item, total) VALUES (1, 80);
ASSERT NO MORE VALUES worth;

--@test: a lost match deletes a row of an inner join, and pads one of an outer join
CREATE TABLE stock (item INT PRIMARY KEY, units INT);
CREATE TABLE offers (item INT PRIMARY KEY, price INT);
CREATE TABLE prices AS SELECT * FROM offers WHERE price > 0;
CREATE TABLE both AS SELECT s.item, units, price FROM stock s JOIN prices p ON s.item = p.item;
CREATE TABLE stocked AS SELECT s.item, units, price FROM prices p RIGHT JOIN stock s ON s.item = p.item;
INSERT INTO offers VALUES (1, 3);
INSERT INTO stock VALUES (1, 10);
INSERT INTO offers VALUES (1, 0);
ASSERT VALUES both (s_item, units, price) VALUES (1, 10, 3);
ASSERT NULL VALUES both (s_item) KEY (1);
ASSERT VALUES stocked (s_item, units, price) VALUES (1, 10, 3);
ASSERT VALUES stocked (s_item, units, price) VALUES (1, 10, NULL);
ASSERT NO MORE VALUES both;
ASSERT NO MORE VALUES stocked;

--@test: a full join of tables with different key formats
CREATE TABLE stock (item INT PRIMARY KEY, units INT) WITH (KEY_FORMAT='JSON');
CREATE TABLE prices (item INT PRIMARY KEY, price INT);
CREATE TABLE known AS SELECT ROWKEY AS item, units, price FROM stock s FULL JOIN prices p ON s.item = p.item;
INSERT INTO prices VALUES (1, 3);
INSERT INTO stock VALUES (1, 10);
ASSERT VALUES known (item, units, price) VALUES (1, NULL, 3);
ASSERT VALUES known (item, units, price) VALUES (1, 10, 3);
ASSERT NO MORE VALUES known;

--@test: WHERE over a join deletes only rows that were there
CREATE TABLE stock (item INT PRIMARY KEY, units INT);
CREATE TABLE limits (item INT PRIMARY KEY, least INT);
CREATE TABLE low AS SELECT s.item, units FROM stock s JOIN limits l ON s.item = l.item WHERE units < least;
INSERT INTO limits VALUES (1, 5);
INSERT INTO stock VALUES (1, 9), (1, 8), (1, 4), (1, 7), (1, 6), (1, 2);
ASSERT VALUES low (s_item, units) VALUES (1, 4);
ASSERT NULL VALUES low (s_item) KEY (1);
ASSERT VALUES low (s_item, units) VALUES (1, 2);
ASSERT NO MORE VALUES low;

--@test: a foreign key follows changes of both tables
CREATE TABLE staff (name STRING PRIMARY KEY, office INT) WITH (PARTITIONS=2);
CREATE TABLE offices (id INT PRIMARY KEY, town STRING) WITH (PARTITIONS=3);
CREATE TABLE homes AS SELECT name, town FROM staff JOIN offices ON office = id;
INSERT INTO offices VALUES (1, 'Leeds');
INSERT INTO staff VALUES ('ada', 1);
ASSERT VALUES homes (name, town) VALUES ('ada', 'Leeds');
INSERT INTO offices VALUES (1, 'York');
ASSERT VALUES homes (name, town) VALUES ('ada', 'York');
INSERT INTO staff VALUES ('ada', 2);
ASSERT NULL VALUES homes (name) KEY ('ada');
ASSERT NO MORE VALUES homes;

--@test: a left join on a part of the key pads a row that names nothing
CREATE TABLE shelves (shop STRING PRIMARY KEY, item INT PRIMARY KEY, units INT);
CREATE TABLE items (id INT PRIMARY KEY, name STRING);
CREATE TABLE labels AS SELECT shop, item, name FROM shelves LEFT JOIN items ON id = item;
INSERT INTO shelves VALUES ('north', 1, 5);
ASSERT VALUES labels (shop, item, name) VALUES ('north', 1, NULL);
INSERT INTO items VALUES (1, 'kettle');
ASSERT VALUES labels (shop, item, name) VALUES ('north', 1, 'kettle');
ASSERT NO MORE VALUES labels;

--@test: foreign keys chain, and the result is grouped
CREATE TABLE staff (name STRING PRIMARY KEY, office INT);
CREATE TABLE offices (id INT PRIMARY KEY, town STRING);
CREATE TABLE towns (town STRING PRIMARY KEY, county STRING);
CREATE TABLE heads AS SELECT county, COUNT(*) AS n
  FROM staff JOIN offices o ON office = id JOIN towns t ON o.town = t.town GROUP BY county;
INSERT INTO towns VALUES ('Leeds', 'west'), ('York', 'north');
INSERT INTO offices VALUES (1, 'Leeds');
INSERT INTO staff VALUES ('ada', 1);
ASSERT VALUES heads (county, n) VALUES ('west', 1);
INSERT INTO offices VALUES (1, 'York');
ASSERT VALUES heads (county, n) VALUES ('west', 0);
ASSERT VALUES heads (county, n) VALUES ('north', 1);
ASSERT NO MORE VALUES heads;

--@test: deleting a row that others name deletes their results
CREATE TABLE staff (name STRING PRIMARY KEY, office INT);
CREATE TABLE offices (id INT PRIMARY KEY, town STRING);
CREATE TABLE homes AS SELECT name, town FROM staff JOIN offices ON office = id;
INSERT INTO offices VALUES (1, 'Leeds');
INSERT INTO staff VALUES ('ada', 1), ('bob', 1);
ASSERT VALUES homes (name, town) VALUES ('ada', 'Leeds'), ('bob', 'Leeds');
INSERT INTO offices (id) KEY (1);
ASSERT NULL VALUES homes (name) KEY ('ada');
ASSERT NULL VALUES homes (name) KEY ('bob');
ASSERT NO MORE VALUES homes;

--@test: several table functions are zipped, and the shorter padded
CREATE STREAM baskets (id INT KEY, items ARRAY<STRING>, counts ARRAY<INT>);
CREATE STREAM lines AS SELECT id, EXPLODE(items) AS item, EXPLODE(counts) * 2 AS twice FROM baskets;
INSERT INTO baskets (id) VALUES (1);
INSERT INTO baskets VALUES (2, ARRAY['tea', 'jam'], ARRAY[4]);
ASSERT VALUES lines (id, item, twice) VALUES (2, 'tea', 8);
ASSERT VALUES lines (id, item, twice) VALUES (2, 'jam', NULL);
ASSERT NO MORE VALUES lines;

--@test: WHERE and PARTITION BY come before a table function
CREATE STREAM baskets (id INT KEY, buyer STRING, items ARRAY<STRUCT<name STRING, price INT>>);
CREATE STREAM lines AS SELECT buyer, EXPLODE(items)->name, EXPLODE(items)->price FROM baskets WHERE id > 1 PARTITION BY buyer;
INSERT INTO baskets VALUES (1, 'bob', ARRAY[STRUCT(name := 'tea', price := 2)]), (2, 'ada', ARRAY[STRUCT(name := 'jam', price := 3)]);
ASSERT VALUES lines (buyer, name, price) VALUES ('ada', 'jam', 3);
ASSERT NO MORE VALUES lines;

--@test: the fields of an exploded struct can all be selected
CREATE STREAM baskets (id INT KEY, items ARRAY<STRUCT<name STRING, price INT>>);
CREATE STREAM lines AS SELECT id, EXPLODE(items)->* FROM baskets;
INSERT INTO baskets VALUES (1, ARRAY[STRUCT(name := 'tea', price := 2)]);
ASSERT VALUES lines (id, name, price) VALUES (1, 'tea', 2);
ASSERT NO MORE VALUES lines;

--@test: a table function reads the result of a join
CREATE STREAM orders (kit INT KEY, buyer STRING);
CREATE TABLE kits (kit INT PRIMARY KEY, parts ARRAY<STRING>);
CREATE STREAM picks AS SELECT o.kit, buyer, EXPLODE(parts) AS part FROM orders o JOIN kits k ON o.kit = k.kit;
INSERT INTO kits VALUES (1, ARRAY['nut', 'bolt']);
INSERT INTO orders VALUES (1, 'ada');
ASSERT VALUES picks (o_kit, buyer, part) VALUES (1, 'ada', 'nut');
ASSERT VALUES picks (o_kit, buyer, part) VALUES (1, 'ada', 'bolt');
ASSERT NO MORE VALUES picks;

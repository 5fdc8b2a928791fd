-- The input that a later release is given.

INSERT INTO refunds (ROWTIME, shop, amount) VALUES (15000, 'a', 400), (39000, 'c', 800);
INSERT INTO shops VALUES ('b', 'Ripon'), ('d', 'Bath');
INSERT INTO managers VALUES ('a', 'Max'), ('c', 'Oz');
INSERT INTO staff VALUES ('bob', 'c', 30);
INSERT INTO sales (ROWTIME, shop, item, price) VALUES (40000, 'a', 'tea', 16);
INSERT INTO sales (ROWTIME, shop, item, price) VALUES (41000, 'b', 'jam', 32);
-- This closes the windows that were open, and expires the rows that have a time to live.
INSERT INTO sales (ROWTIME, shop, item, price) VALUES (200000, 'b', 'oil', 64);
INSERT INTO visits (ROWTIME, who, shop) VALUES (200000, 'ada', 'a'), (200000, 'bob', 'a'), (200000, 'cy', 'a'), (200000, 'di', 'a');
INSERT INTO orders VALUES (3, 'a', 4.00);
INSERT INTO samples (id, flag) VALUES (1, false);

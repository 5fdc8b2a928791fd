-- The run that writes these is killed, so they are in the changelogs and in no checkpoint.

INSERT INTO shops VALUES ('c', 'Hull');
INSERT INTO managers VALUES ('d', 'Ned');
INSERT INTO staff VALUES ('di', 'a', 20), ('cy', NULL, NULL), ('ed', 'b', 5);
INSERT INTO items VALUES ('jam', 'Jam');
INSERT INTO rates (ROWTIME, shop, rate) VALUES (50000, 'a', 5);
INSERT INTO offers (ROWTIME, shop, cut) VALUES (30000, 'b', 2);
INSERT INTO sales (ROWTIME, shop, item, price) VALUES (31000, 'a', 'ham', 8);
INSERT INTO refunds (ROWTIME, shop, amount) VALUES (32000, 'c', 200);
INSERT INTO visits (ROWTIME, who, shop) VALUES (30000, 'ada', 'a');
INSERT INTO orders VALUES (2, 'a', 2.50);

-- The run is killed when this is printed.
SELECT n FROM overall;

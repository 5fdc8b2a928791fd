-- The run that writes these ends cleanly, so they are in the stores' checkpoints.

INSERT INTO shops VALUES ('a', 'Leeds'), ('b', 'York');
INSERT INTO managers VALUES ('a', 'Mia');
INSERT INTO staff VALUES ('ada', 'a', 10), ('bob', 'a', 30), ('cy', 'b', 20);
INSERT INTO items VALUES ('tea', 'Tea');
INSERT INTO rates (ROWTIME, shop, rate) VALUES (1000, 'a', 2), (35000, 'a', 3);
INSERT INTO offers (ROWTIME, shop, cut) VALUES (1000, 'a', 1);
INSERT INTO sales (ROWTIME, shop, item, price) VALUES (10000, 'a', 'tea', 1), (12000, 'b', 'jam', 2), (20000, 'a', 'egg', 4);
INSERT INTO refunds (ROWTIME, shop, amount) VALUES (21000, 'a', 100);
INSERT INTO visits (ROWTIME, who, shop) VALUES (10000, 'ada', 'a'), (11000, 'bob', 'a'), (12000, 'cy', 'a'), (13000, 'di', 'a');
INSERT INTO orders VALUES (1, 'a', 1.25);
INSERT INTO samples VALUES (
  1, true, -5000000000, 0.5, TO_BYTES('hi', 'utf8'), '2024-02-29', '09:30:00', '2024-02-29T09:30:00',
  ARRAY[1, NULL], MAP('k' := 2), STRUCT(x := 3, y := 'é'));

-- The persons who open an auction in the 10 seconds in which they register. A join of windowed tables matches their windows.
CREATE TABLE q8 AS
  WITH newcomers AS (
    SELECT id, LATEST_BY_OFFSET(name) AS name
    FROM person WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY id),
  sellers AS (
    SELECT seller, COUNT(*) AS auctions
    FROM auction WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY seller)
  SELECT p.id AS id, name, auctions FROM newcomers p JOIN sellers s ON p.id = s.seller;

-- How many bids are there in each of a bidder's sessions?
CREATE TABLE q11 AS
  SELECT bidder, COUNT(*) AS bids
  FROM bid WINDOW SESSION (10 SECONDS)
  GROUP BY bidder
  EMIT FINAL;

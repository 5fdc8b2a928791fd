-- How many bids of each bidder are processed in each 10 seconds of the wall clock?
CREATE TABLE q12 AS
  SELECT bidder, COUNT(*) AS bids
  FROM bid WINDOW TUMBLING (SIZE 10 SECONDS, PROCESSING TIME)
  GROUP BY bidder
  EMIT FINAL;

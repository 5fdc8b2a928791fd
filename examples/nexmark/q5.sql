-- The auctions with the most bids in the last 10 seconds, every 2 seconds. `n` tells apart those that tie.
CREATE TABLE q5 AS
  SELECT ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY COUNT(*) DESC) AS n,
         WINDOWSTART AS since, auction, COUNT(*) AS bids
  FROM bid WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 2 SECONDS)
  GROUP BY auction
  QUALIFY RANK() OVER (PARTITION BY WINDOWSTART ORDER BY COUNT(*) DESC) = 1
  EMIT FINAL;

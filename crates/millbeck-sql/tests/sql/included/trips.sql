CREATE STREAM trips (cab STRING KEY, km INT, fare DECIMAL(6, 2));

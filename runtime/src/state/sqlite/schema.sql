-- Format 1. Times are milliseconds since 1970.

-- `total` is the sum of the counter's entries, lapsed or not. One with no window has no entries.
CREATE TABLE counters (name TEXT PRIMARY KEY, total INTEGER NOT NULL, expiry INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE entries (
  counter TEXT, expiry INTEGER, amount INTEGER NOT NULL, PRIMARY KEY (counter, expiry)
) STRICT, WITHOUT ROWID;

CREATE TABLE labels (
  session TEXT, name TEXT, cause TEXT NOT NULL, expiry INTEGER NOT NULL, PRIMARY KEY (session, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE reservations (id TEXT PRIMARY KEY, text TEXT NOT NULL, made INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- `shelf` is the namespace. A record that never lapses has the greatest `expiry`.
CREATE TABLE records (
  shelf TEXT, key TEXT, text TEXT NOT NULL, expiry INTEGER NOT NULL, PRIMARY KEY (shelf, key)
) STRICT;
CREATE INDEX lapses ON records (expiry);

-- When what has lapsed was last deleted.
CREATE TABLE sweep (done INTEGER NOT NULL) STRICT;
INSERT INTO sweep VALUES (0);

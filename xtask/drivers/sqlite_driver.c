/* Fills an in-memory database and queries it in many ways. Usage: sqlite SIZE */
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static sqlite3 *database;

static const char schema[] =
    "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;"
    "CREATE TABLE region(id INTEGER PRIMARY KEY, name TEXT UNIQUE COLLATE NOCASE, parent REFERENCES region);"
    "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT NOT NULL, region INTEGER REFERENCES region,"
    "  balance REAL DEFAULT 0, profile TEXT CHECK (json_valid(profile)));"
    "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customer ON DELETE CASCADE,"
    "  day INTEGER, quantity INTEGER, price REAL, note TEXT, total REAL AS (quantity * price));"
    "CREATE TABLE daily(day INTEGER PRIMARY KEY, sales INTEGER) WITHOUT ROWID;"
    "CREATE INDEX sale_by_customer ON sale(customer, day DESC);"
    "CREATE INDEX large_sale ON sale(price) WHERE quantity > 15;"
    "CREATE TRIGGER book AFTER INSERT ON sale BEGIN"
    "  UPDATE customer SET balance = balance + new.total WHERE id = new.customer;"
    "  INSERT INTO daily VALUES (new.day, 1) ON CONFLICT DO UPDATE SET sales = sales + 1;"
    "END;"
    "CREATE VIEW ledger AS SELECT r.name AS region, c.name AS customer, s.day, s.total"
    "  FROM sale s JOIN customer c ON c.id = s.customer JOIN region r ON r.id = c.region;"
    "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 31)"
    "  INSERT INTO region SELECT i, printf('Region %02d', i), nullif(i / 2, 0) FROM n;"
    "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 40 * size())"
    "  INSERT INTO customer(id, name, region, profile) SELECT i, printf('%s-%x', char(97 + i % 26, 228), i * 7919),"
    "  1 + i * 13 % 31, json_object('age', 18 + i % 60, 'tags', json_array(i % 3, 'x' || (i % 5), i / 8.0)) FROM n;";

static const char *const statements[] = {
    "ANALYZE",
    "SELECT region, count(*), sum(total), avg(total), min(customer) FROM ledger GROUP BY 1 ORDER BY 3 DESC, 1",
    "SELECT c.name, count(s.id) FROM customer c LEFT JOIN sale s ON s.customer = c.id AND s.quantity > 18"
    "  GROUP BY c.id HAVING count(s.id) <> 1 ORDER BY 2, 1",
    "SELECT a.id, b.id FROM sale a JOIN sale b ON a.customer = b.customer AND a.day = b.day + 1 ORDER BY 1, 2",
    "SELECT d.day, r.name FROM daily d FULL JOIN region r ON r.id * 20 = d.day ORDER BY 1 NULLS LAST, 2",
    "SELECT id, price FROM sale WHERE quantity > 15 AND price BETWEEN 10 AND 30 OR customer IN (3, 5) ORDER BY 2, 1",
    "SELECT name FROM customer c WHERE balance > (SELECT avg(balance) FROM customer WHERE id BETWEEN c.id - 5 AND c.id)"
    "  AND EXISTS (SELECT 1 FROM sale WHERE customer = c.id AND note LIKE '%A_b%') ORDER BY name DESC",
    "SELECT day FROM sale WHERE note GLOB '*[0-3]f*' UNION SELECT id FROM region"
    "  EXCEPT SELECT day FROM daily WHERE sales % 2 INTERSECT SELECT customer FROM sale",
    "WITH RECURSIVE path(id, route) AS (SELECT id, name FROM region WHERE parent IS NULL"
    "  UNION ALL SELECT r.id, route || '/' || substr(r.name, -2) FROM region r JOIN path ON r.parent = path.id)"
    "  SELECT route FROM path ORDER BY id DESC",
    "SELECT id, rank() OVER w, lag(price) OVER w, ntile(4) OVER w, percent_rank() OVER w,"
    "  sum(total) OVER (w ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)"
    "  FROM sale WINDOW w AS (PARTITION BY customer ORDER BY day, id) ORDER BY id",
    "SELECT day, max(sales) OVER (ORDER BY day RANGE 7 PRECEDING EXCLUDE CURRENT ROW) FROM daily",
    "SELECT t.value, count(*), avg(profile ->> '$.age') FROM customer, json_each(profile, '$.tags') t"
    "  GROUP BY 1 ORDER BY 2 DESC, 1",
    "SELECT json_patch(json_set(profile, '$.tags[#]', id), '{\"age\":null,\"ok\":true}'), hex(jsonb(profile))"
    "  FROM customer",
    "SELECT printf('%-8s|%+06d|%,d|%.3f|%10.3e|%g|%q', substr(note, 1, 6), -day, id * 100003, price, total, price / 8,"
    "  'it''s'), round(price / 3, 2), CAST(total AS INTEGER), CAST(price AS TEXT) + 0 FROM sale WHERE id % 3 = 0",
    "SELECT 9223372036854775807 + 1, -7 / 2, -7 % 3, 1 << 62 >> 3, 1e308 * 10, '12abc' * 2, 0.1 + 0.2, x'00ff' > 'z'",
    "SELECT date('2030-01-01', day || ' days', 'weekday 1'), strftime('%j %H:%M', day * 100000, 'unixepoch'),"
    "  julianday('2000-01-01') + day FROM daily",
    "SELECT quantity, count(DISTINCT day), group_concat(upper(trim(replace(note, 'a', ' '))), ';' ORDER BY id)"
    "  FILTER (WHERE day < 9) FROM sale GROUP BY 1",
    "SAVEPOINT trial",
    "UPDATE sale SET price = price * 1.25, note = note || zeroblob(id % 7 / 6 * 5000) WHERE day % 4 = 0",
    "DELETE FROM customer WHERE id % 3 = 0 RETURNING name, balance",
    "SELECT count(*), total(total) FROM sale",
    "ROLLBACK TO trial",
    "RELEASE trial",
    "ALTER TABLE sale RENAME COLUMN note TO remark",
    "CREATE INDEX sale_by_remark ON sale(lower(remark), quantity)",
    "DELETE FROM sale WHERE lower(remark) < '8'",
    "VACUUM",
    "PRAGMA integrity_check",
    "SELECT count(*), total(total), max(remark) FROM sale",
};

static const char *const refused[] = {
    "INSERT INTO region VALUES (99, 'REGION 01', 1)",
    "INSERT INTO sale(customer, day, quantity, price) VALUES (-1, 1, 1, 1)",
    "UPDATE customer SET profile = '{'",
    "SELECT FROM sale",
    "SELECT abs(-9223372036854775807 - 1)",
};

static void require(int succeeded, const char *what) {
  if (succeeded) return;
  printf("%s: %s\n", what, sqlite3_errmsg(database));
  exit(1);
}

static void size_function(sqlite3_context *context, int count, sqlite3_value **values) {
  sqlite3_result_int(context, *(int *)sqlite3_user_data(context));
}

static void insert_sales(int size) {
  sqlite3_stmt *insert;
  const char *text = "INSERT INTO sale(customer, day, quantity, price, note) VALUES (?, ?, ?, ?, ?)";
  require(!sqlite3_exec(database, "BEGIN", 0, 0, 0) && !sqlite3_prepare_v2(database, text, -1, &insert, 0), text);
  sqlite3_uint64 state = 1;
  for (int row = 0; row < 500 * size; row++) {
    state = state * 2862933555777941757u + 3037000493u;
    sqlite3_bind_int64(insert, 1, 1 + (state >> 40) % (40 * size));
    sqlite3_bind_int(insert, 2, (state >> 30) % 365);
    sqlite3_bind_int(insert, 3, 1 + (state >> 20) % 20);
    sqlite3_bind_double(insert, 4, (state >> 50) / 128.0);
    sqlite3_bind_text(insert, 5, sqlite3_mprintf("%llx", state), -1, sqlite3_free);
    require(sqlite3_step(insert) == SQLITE_DONE && !sqlite3_reset(insert), text);
  }
  require(!sqlite3_finalize(insert) && !sqlite3_exec(database, "COMMIT", 0, 0, 0), "COMMIT");
}

/* Prints the first rows, and a hash of them all. */
static void run(const char *text) {
  sqlite3_stmt *statement;
  require(!sqlite3_prepare_v2(database, text, -1, &statement, 0), text);
  unsigned hash = 0, rows = 0;
  for (; sqlite3_step(statement) == SQLITE_ROW; rows++) {
    for (int column = 0, columns = sqlite3_column_count(statement); column < columns; column++) {
      /* Ten digits, because a backend may or may not fuse a multiplication with an addition. */
      char digits[32];
      int is_real = sqlite3_column_type(statement, column) == SQLITE_FLOAT;
      if (is_real) sqlite3_snprintf(sizeof digits, digits, "%.10g", sqlite3_column_double(statement, column));
      const char *cell = is_real ? digits : (const char *)sqlite3_column_text(statement, column);
      if (!cell) cell = "NULL";
      if (rows < 2) printf("  %.70s%s", cell, column + 1 == columns ? "\n" : "");
      while (*cell) hash = hash * 33 + (unsigned char)*cell++;
    }
  }
  require(!sqlite3_finalize(statement), text);
  printf("%.40s: %u rows, hash %08x\n", text, rows, hash);
}

int main(int count, char **arguments) {
  if (count != 2) return 2;
  int size = atoi(arguments[1]);
  sqlite3_test_control(SQLITE_TESTCTRL_PRNG_SEED, 1, (sqlite3 *)0);
  require(!sqlite3_open(":memory:", &database), "open");
  require(!sqlite3_create_function(database, "size", 0, SQLITE_UTF8, &size, size_function, 0, 0), "size");
  require(!sqlite3_exec(database, schema, 0, 0, 0), "schema");
  insert_sales(size);
  for (size_t index = 0; index < sizeof statements / sizeof *statements; index++) run(statements[index]);
  for (size_t index = 0; index < sizeof refused / sizeof *refused; index++) {
    require(sqlite3_exec(database, refused[index], 0, 0, 0) != SQLITE_OK, refused[index]);
    printf("refused: %s\n", sqlite3_errmsg(database));
  }
  return sqlite3_close(database);
}

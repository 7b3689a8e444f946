// Usage: hyperscan PATTERNS DATABASE
// Prints a 1 for each of the patterns, one a line, that it took, and a 0 for the others. Then it reads messages, each
// after a line with its length, and prints the µs of each scan. DATABASE keeps the compiled patterns for the next run.

#include <hs/hs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_PATTERNS = 4096, SECONDS_FOR_ONE = 1, LONGEST_MESSAGE = 1 << 16 };

static void require(int holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "hyperscan: cannot %s\n", what);
  exit(1);
}

// Some patterns are too large for it, and some would compile for minutes.
static int compiles_alone(const char *pattern) {
  int status = 1;
  if (fork() == 0) {
    hs_database_t *database;
    hs_compile_error_t *error;
    setrlimit(RLIMIT_CPU, &(struct rlimit){SECONDS_FOR_ONE, SECONDS_FOR_ONE});
    _exit(hs_compile(pattern, 0, HS_MODE_BLOCK, NULL, &database, &error) != HS_SUCCESS);
  }
  wait(&status);
  return status == 0;
}

static void compile(const char *from, const char *to) {
  static const char *patterns[MOST_PATTERNS];
  static unsigned ids[MOST_PATTERNS];
  static char taken[MOST_PATTERNS + 1];
  unsigned count = 0;
  char *line = NULL, *bytes;
  size_t size = 0;
  FILE *in = fopen(from, "r");
  require(in != NULL, "read the patterns");
  for (int number = 0; number < MOST_PATTERNS && getline(&line, &size, in) > 0; number++) {
    line[strcspn(line, "\n")] = 0;
    taken[number] = compiles_alone(line) ? '1' : '0';
    if (taken[number] == '0') continue;
    ids[count] = count;
    patterns[count++] = strdup(line);
  }
  hs_database_t *database;
  hs_compile_error_t *error;
  require(hs_compile_multi(patterns, NULL, ids, count, HS_MODE_BLOCK, NULL, &database, &error) == HS_SUCCESS, "compile");
  require(hs_serialize_database(database, &bytes, &size) == HS_SUCCESS, "serialise");
  FILE *out = fopen(to, "w");
  require(out && fprintf(out, "%s %zu\n", taken, size) > 0 && fwrite(bytes, size, 1, out) && !fclose(out), "save");
}

static int count_match(unsigned id, unsigned long long from, unsigned long long to, unsigned flags, void *count) {
  ++*(long *)count;
  return 0;
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int count, char **arguments) {
  require(count == 3, "run without two paths");
  if (access(arguments[2], R_OK) != 0) compile(arguments[1], arguments[2]);
  char *taken;
  size_t size;
  FILE *saved = fopen(arguments[2], "r");
  require(saved && fscanf(saved, "%ms %zu", &taken, &size) == 2 && fgetc(saved) == '\n', "open the database");
  char *bytes = malloc(size);
  hs_database_t *database;
  hs_scratch_t *scratch = NULL;
  require(bytes && fread(bytes, size, 1, saved) && hs_deserialize_database(bytes, size, &database) == HS_SUCCESS, "load");
  require(hs_alloc_scratch(database, &scratch) == HS_SUCCESS, "allocate");
  setlinebuf(stdout);
  puts(taken);

  static char message[LONGEST_MESSAGE];
  while (scanf("%zu", &size) == 1 && getchar() == '\n' && size <= sizeof message && fread(message, size, 1, stdin)) {
    long matches = 0;
    double start = microseconds();
    require(hs_scan(database, message, size, 0, scratch, count_match, &matches) == HS_SUCCESS, "scan");
    printf("%.2f\n", microseconds() - start);
  }
}

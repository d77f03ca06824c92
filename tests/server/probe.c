/* A plugin that uses every callback, rightly and wrongly. The recorded exchanges in tests/release
 * call it, so its routines may only be added to. */
#include <alchemist.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef EDITION
#define EDITION 1
#endif
#ifndef ABI
#define ABI ALCHEMIST_ABI_VERSION
#endif
#ifndef FAMILY
#define FAMILY ALCHEMIST_MPI_FAMILY
#endif

#define SIZED(type, name, ...) type name = {.size = sizeof(type), __VA_ARGS__}
#define ROUTINE(name) static alchemist_status name(alchemist_job *job, const void *data)

static alchemist_value get(alchemist_job *job, const char *name) {
  SIZED(alchemist_value, value);
  job->argument(job, name, &value);
  return value;
}

static int64_t item(alchemist_job *job, const char *name, int64_t i) {
  SIZED(alchemist_value, value);
  job->item(job, name, i, &value);
  return value.integer;
}

static alchemist_status give_int(alchemist_job *job, const char *name, int64_t integer) {
  SIZED(alchemist_value, value, .type = ALCHEMIST_TYPE_INT, .integer = integer);
  return job->output(job, name, &value);
}

static alchemist_status give(alchemist_job *job, const char *name, const alchemist_array *array,
                             const alchemist_array *rows_of) {
  SIZED(alchemist_value, value, .type = ALCHEMIST_TYPE_ARRAY, .array = array, .rows_of = rows_of);
  return job->output(job, name, &value);
}

/* Converts `a` to the layout [kind, grid rows, grid columns, row block, column block], and there
 * adds 1000 i + j to the element that should be (i, j), by ScaLAPACK's own formula. */
ROUTINE(stamp) {
  const alchemist_array *a = get(job, "a").array, *b;
  SIZED(alchemist_layout, layout, .kind = item(job, "layout", 0),
        .grid_rows = item(job, "layout", 1), .grid_columns = item(job, "layout", 2),
        .row_block = item(job, "layout", 3), .column_block = item(job, "layout", 4));
  int32_t flags = ALCHEMIST_WRITABLE | (get(job, "transpose").integer ? ALCHEMIST_TRANSPOSE : 0);
  ALCHEMIST_TRY(job->convert(job, a, &layout, ALCHEMIST_FLOAT64, flags, &b));
  SIZED(alchemist_array_info, info);
  ALCHEMIST_TRY(job->describe(job, b, &info));
  SIZED(alchemist_panel, panel);
  for (int64_t first = 0; first < info.local_rows; first += panel.rows) {
    ALCHEMIST_TRY(job->pin(job, b, first, &panel));
    for (int64_t r = 0; r < panel.rows; r++) {
      int64_t i;
      ALCHEMIST_TRY(job->position(job, b, first + r, &i, NULL));
      for (int64_t c = 0; c < panel.columns; c++) {
        double *values = panel.data;
        if (info.layout == ALCHEMIST_BLOCK_CYCLIC) {
          int64_t mb = info.row_block, nb = info.column_block;
          if (i != (r / mb * info.grid_rows + info.grid_row) * mb + r % mb)
            return job->fail(job, ALCHEMIST_LIBRARY_ERROR, "a row is misplaced");
          int64_t j = (c / nb * info.grid_columns + info.grid_column) * nb + c % nb;
          values[r + c * panel.leading] += 1000 * i + j;
        } else {
          values[r * panel.leading + c] += 1000 * i + c;
        }
      }
    }
    job->unpin(job, &panel);
  }
  return give(job, "b", b, flags & ALCHEMIST_TRANSPOSE ? NULL : a);
}

/* Rank r appends r panels of two rows, each holding r. */
ROUTINE(ladder) {
  const alchemist_array *a;
  SIZED(alchemist_layout, layout, .kind = ALCHEMIST_APPENDED);
  ALCHEMIST_TRY(job->create(job, ALCHEMIST_INT64, 1, (int64_t[]){0}, &layout, &a));
  for (int i = 0; i < job->rank; i++) {
    SIZED(alchemist_panel, panel);
    ALCHEMIST_TRY(job->append(job, a, 2, &panel));
    ((int64_t *)panel.data)[0] = ((int64_t *)panel.data)[1] = job->rank;
    job->unpin(job, &panel);
  }
  return give(job, "a", a, NULL);
}

ROUTINE(facts) {
  int sum;
  MPI_Allreduce(&job->rank, &sum, 1, MPI_INT, MPI_SUM, MPI_Comm_f2c(job->comm));
  ALCHEMIST_TRY(give_int(job, "edition", EDITION));
  ALCHEMIST_TRY(give_int(job, "rank_sum", sum));
  return give_int(job, "threads", job->threads);
}

ROUTINE(echo) {
  const char *names[] = {"real", "text", "raw", "flag"};
  for (int i = 0; i < 4; i++) {
    alchemist_value value = get(job, names[i]);
    if (value.type != ALCHEMIST_TYPE_NONE) ALCHEMIST_TRY(job->output(job, names[i], &value));
  }
  return ALCHEMIST_OK;
}

ROUTINE(shout) {
  SIZED(alchemist_value, value, .type = ALCHEMIST_TYPE_BYTES, .length = get(job, "bytes").integer);
  ALCHEMIST_TRY(job->allocate(job, value.length, (void **)&value.bytes));
  ALCHEMIST_TRY(job->output(job, "once", &value));
  return job->output(job, "twice", &value);
}

/* Makes the file `started`, then waits until the file `until` exists. */
ROUTINE(wait) {
  if (job->rank == 0) fclose(fopen(get(job, "started").bytes, "w"));
  for (int found = 0; !found;) {
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    job->progress(job, 0.5);
    if (!get(job, "deaf").integer) ALCHEMIST_TRY(job->agree(job, ALCHEMIST_OK));
    FILE *file = fopen(get(job, "until").bytes, "r");
    if ((found = file != NULL)) fclose(file);
    MPI_Bcast(&found, 1, MPI_INT, 0, MPI_Comm_f2c(job->comm));
  }
  return give_int(job, "ranks", job->ranks);
}

/* The last rank does wrong, holding workspace and an output. */
ROUTINE(misbehave) {
  const char *how = get(job, "how").bytes;
  const alchemist_array *a;
  void *memory;
  SIZED(alchemist_layout, layout);
  SIZED(alchemist_panel, panel);
  int64_t shape[] = {100, 100};
  ALCHEMIST_TRY(job->create(job, ALCHEMIST_FLOAT64, 2, shape, &layout, &a));
  ALCHEMIST_TRY(give(job, "a", a, NULL));
  ALCHEMIST_TRY(job->allocate(job, 1000, &memory));
#define IF(name) if (job->rank == job->ranks - 1 && !strcmp(how, name))
  IF("fail") return job->fail(job, ALCHEMIST_LIBRARY_ERROR, "out of ideas");
  IF("singular") return job->fail(job, ALCHEMIST_NUMERICAL_ERROR, "it is singular");
  IF("silent") return 77;
  IF("greedy") ALCHEMIST_TRY(job->allocate(job, 1ULL << 60, &memory));
  IF("early") return ALCHEMIST_OK;
  IF("extra") give_int(job, "extra", 1);
  IF("shape") shape[1]++;
  IF("huge") shape[0] = shape[1] = -1;
  IF("untagged") layout.size = 0;
  IF("row") ALCHEMIST_TRY(job->pin(job, a, 100, &panel));
  job->release(job, a);
  IF("stale") ALCHEMIST_TRY(job->pin(job, a, 0, &panel));
  IF("desert") return job->fail(job, ALCHEMIST_LIBRARY_ERROR, "deserted");
  if (!strcmp(how, "dawdle")) {
    if (job->rank == 0) nanosleep(&(struct timespec){.tv_sec = 22}, NULL);
    return job->agree(job, job->rank ? job->fail(job, ALCHEMIST_INPUT_ERROR, "no") : ALCHEMIST_OK);
  }
  IF("exit") exit(0);
  IF("abort") abort();
  IF("crash") *(volatile int *)data = 0;
  if (!strcmp(how, "desert")) MPI_Barrier(MPI_Comm_f2c(job->comm));
  return job->create(job, ALCHEMIST_FLOAT64, 2, shape, &layout, &a);
}

#define PARAMETER(name, type, flags) \
  { sizeof(alchemist_parameter), name, "", ALCHEMIST_TYPE_##type, flags }
#define ENTRY(function, ...)                                                                 \
  {                                                                                          \
    sizeof(alchemist_routine), #function, "", 0,                                             \
        sizeof((alchemist_parameter[]){__VA_ARGS__}) / sizeof(alchemist_parameter),          \
        (const alchemist_parameter[]){__VA_ARGS__}, function                                 \
  }

static const alchemist_routine routines[] = {
    ENTRY(stamp, PARAMETER("a", ARRAY, 0), PARAMETER("layout", INT, ALCHEMIST_LIST),
          PARAMETER("transpose", BOOL, ALCHEMIST_OPTIONAL)),
    ENTRY(ladder),
    ENTRY(facts),
    ENTRY(shout, PARAMETER("bytes", INT, 0)),
    ENTRY(echo, PARAMETER("real", FLOAT, 0), PARAMETER("text", STRING, ALCHEMIST_OPTIONAL),
          PARAMETER("raw", BYTES, ALCHEMIST_OPTIONAL), PARAMETER("flag", BOOL, ALCHEMIST_OPTIONAL)),
    ENTRY(wait, PARAMETER("started", STRING, 0), PARAMETER("until", STRING, 0),
          PARAMETER("deaf", BOOL, ALCHEMIST_OPTIONAL)),
    ENTRY(misbehave, PARAMETER("how", STRING, 0)),
};

const alchemist_plugin *alchemist_library(void) {
  /* The size is that of a plugin from before the last field was added. */
  static const alchemist_plugin table = {offsetof(alchemist_plugin, diagnose), ABI, FAMILY, "",
                                         sizeof routines / sizeof *routines, routines};
  return &table;
}

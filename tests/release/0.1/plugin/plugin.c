/* A plugin for release 0.1 that uses every callback and field of the headers beside it. It stands
 * for the plugins that users have compiled, so none of these files may ever change. */
#include <string.h>

#include <alchemist_scalapack.h>

#define TRY ALCHEMIST_TRY
#define ROUTINE(name) static alchemist_status name(alchemist_job *job)
#define REQUIRE(condition) \
  if (!(condition)) return job->fail(job, ALCHEMIST_LIBRARY_ERROR, "broken: " #condition)

/* Every struct is followed by rubbish, which a server with longer structs must leave alone. */
enum { SLOTS = 256, RUBBISH = 0xA5 };
static _Alignas(8) unsigned char slots[SLOTS][512];
static size_t sizes[SLOTS];
static int used;

static void *guarded(const void *value, size_t size) {
  sizes[used] = size;
  return memcpy(memset(slots[used++], RUBBISH, sizeof *slots), value, size);
}
#define NEW(kind, ...)                                                                           \
  ((alchemist_##kind *)guarded(&(alchemist_##kind){.size = sizeof(alchemist_##kind), __VA_ARGS__}, \
                               sizeof(alchemist_##kind)))
#define ARGUMENT(name)                \
  alchemist_value *name = NEW(value); \
  TRY(job->argument(job, #name, name))
#define GIVE(name, kind, ...) \
  TRY(job->output(job, name, NEW(value, .type = ALCHEMIST_TYPE_##kind, __VA_ARGS__)))
#define GIVE_FIELD(of, field) GIVE(#field, INT, .integer = (of).field)

static alchemist_status run(alchemist_job *job, const void *data) {
  used = 0;
  REQUIRE(job->size >= sizeof *job);
  TRY(((alchemist_status(*)(alchemist_job *))data)(job));
  for (int slot = 0; slot < used; slot++)
    for (size_t i = sizes[slot]; i < sizeof *slots; i++) REQUIRE(slots[slot][i] == RUBBISH);
  return ALCHEMIST_OK;
}

ROUTINE(facts) {
  int32_t sum;
  unsigned char *memory;
  uint64_t before = job->memory_free(job);
  TRY(job->allocate(job, 1 << 20, (void **)&memory));
  REQUIRE((uintptr_t)memory % 64 == 0 && memory[0] == 0 && memory[(1 << 20) - 1] == 0);
  REQUIRE(job->memory_free(job) <= before - (1 << 20));
  job->deallocate(job, memory);
  REQUIRE(job->memory_free(job) == before && job->array_room(job) >= before);
  REQUIRE(job->panel_bytes > 0 && job->solo_threads >= job->threads && !job->cancelled(job));
  job->progress(job, 0.5);
  job->note(job, "frozen", 42);
  job->log(job, ALCHEMIST_LOG_WARN, "a frozen warning");
  TRY(job->agree(job, ALCHEMIST_OK));
  MPI_Allreduce(&job->rank, &sum, 1, MPI_INT32_T, MPI_SUM, MPI_Comm_f2c(job->comm));
  GIVE("rank_sum", INT, .integer = sum);
  GIVE_FIELD(*job, ranks);
  GIVE_FIELD(*job, threads);
  return ALCHEMIST_OK;
}

ROUTINE(fail) {
  ARGUMENT(status);
  if (job->rank == job->ranks - 1) return job->fail(job, status->integer, "as asked");
  REQUIRE(job->agree(job, ALCHEMIST_OK) == ALCHEMIST_STOPPED);
  return ALCHEMIST_STOPPED;
}

ROUTINE(echo) {
  ARGUMENT(flag); ARGUMENT(real); ARGUMENT(text); ARGUMENT(blob); ARGUMENT(path);
  ARGUMENT(numbers); ARGUMENT(absent);
  REQUIRE(path->type == ALCHEMIST_TYPE_PATH && numbers->type == ALCHEMIST_TYPE_LIST);
  REQUIRE(absent->type == ALCHEMIST_TYPE_NONE && text->bytes[text->length] == 0);
  alchemist_value *last = NEW(value);
  const char *resolved;
  TRY(job->item(job, "numbers", numbers->length - 1, last));
  TRY(job->resolve(job, path->bytes, ALCHEMIST_READ, &resolved));
  TRY(job->resolve(job, path->bytes, ALCHEMIST_WRITE, &resolved));
  GIVE("flag", BOOL, .integer = flag->integer);
  GIVE("real", FLOAT, .real = real->real);
  GIVE("text", STRING, .bytes = text->bytes, .length = text->length);
  GIVE("blob", BYTES, .bytes = blob->bytes, .length = blob->length);
  GIVE("resolved", STRING, .bytes = resolved);
  return job->output(job, "last", last);
}

/* Copies `a` as float32 into a layout, and there adds 100 i + j to the element (i, j). */
ROUTINE(stamp) {
  ARGUMENT(a); ARGUMENT(kind);
  alchemist_layout *layout = NEW(layout, .kind = kind->integer, .storage = ALCHEMIST_DENSE);
  if (layout->kind == ALCHEMIST_ROW_BLOCKS) layout->local_rows = job->rank + 1;
  if (layout->kind == ALCHEMIST_BLOCK_CYCLIC) {
    layout->grid_rows = 1, layout->grid_columns = 2;
    layout->row_block = 4, layout->column_block = 3;
  }
  int32_t flags = a->transposed ? ALCHEMIST_TRANSPOSE : ALCHEMIST_STORED_ROWS;
  const alchemist_array *b;
  alchemist_array_info *info = NEW(array_info);
  alchemist_panel *panel = NEW(panel);
  TRY(job->convert(job, a->array, layout, ALCHEMIST_FLOAT32, flags | ALCHEMIST_WRITABLE, &b));
  TRY(job->describe(job, b, info));
  REQUIRE(info->dtype == ALCHEMIST_FLOAT32 && info->storage == ALCHEMIST_DENSE);
  REQUIRE(info->layout == layout->kind && info->ndim == 2 && info->stored_rows == info->rows);
  REQUIRE(info->shape[0] == info->rows && info->shape[1] == info->columns);
  int cyclic = info->layout == ALCHEMIST_BLOCK_CYCLIC;
  for (int64_t first = 0; first < info->local_rows; first += panel->rows) {
    TRY(job->pin(job, b, first, panel));
    REQUIRE(panel->pin != 0 && panel->columns == info->local_columns);
    for (int64_t r = 0, i, run; r < panel->rows; r++) {
      TRY(job->position(job, b, first + r, &i, &run));
      REQUIRE(run >= 1 && i + run <= info->rows);
      for (int64_t c = 0; c < panel->columns; c++) {
        int64_t j = cyclic ? (c / 3 * 2 + info->grid_column) * 3 + c % 3 : c;
        ((float *)panel->data)[cyclic ? r + c * panel->leading : r * panel->leading + c] +=
            100 * i + j;
      }
    }
    job->unpin(job, panel);
  }
  if (cyclic) {
    int descriptor[9];
    REQUIRE(info->grid_rows == 1 && info->grid_columns == 2);
    REQUIRE(info->row_block == 4 && info->column_block == 3);
    TRY(alchemist_descriptor(job, info, descriptor));
    TRY(alchemist_grid_open(job, info, descriptor));
    int is_in_grid = descriptor[ALCHEMIST_CONTEXT] >= 0;
    alchemist_grid_close(descriptor);
    REQUIRE(is_in_grid == (job->rank < 2) && info->grid_row == (is_in_grid ? 0 : -1));
  }
  GIVE("b", ARRAY, .array = b, .rows_of = a->transposed ? NULL : a->array);
  job->release(job, b);
  GIVE_FIELD(*info, local_rows);
  GIVE_FIELD(*info, local_columns);
  return ALCHEMIST_OK;
}

/* Each rank appends the row [rank, 7], whose key is a letter. */
ROUTINE(append) {
  const alchemist_array *rows, *keyed, *shaped;
  alchemist_panel *panel = NEW(panel);
  alchemist_layout *appended = NEW(layout, .kind = ALCHEMIST_APPENDED);
  TRY(job->create(job, ALCHEMIST_INT64, 2, (int64_t[]){0, 2}, appended, &rows));
  TRY(job->append(job, rows, 5, panel));
  memcpy(panel->data, (int64_t[]){job->rank, 7}, 2 * sizeof(int64_t));
  job->unpin(job, panel);
  TRY(job->shorten(job, rows, 1));
  alchemist_keys *read = NEW(keys);
  alchemist_keys *given = NEW(keys, .type = ALCHEMIST_TYPE_STRING, .name = "letter", .count = 1,
                              .integers = (int64_t[]){1}, .text = &"abcdefgh"[job->rank]);
  TRY(job->with_keys(job, rows, given, &keyed));
  TRY(job->reshape(job, keyed, 3, (int64_t[]){job->ranks, 1, 2}, &shaped));
  TRY(job->keys(job, shaped, read));
  REQUIRE(read->type == given->type && !strcmp(read->name, "letter") && read->count == 1);
  REQUIRE(read->integers[0] == 1 && read->text[0] == given->text[0]);
  GIVE("rows", ARRAY, .array = shaped);
  return ALCHEMIST_OK;
}

/* Copies a sparse `a` panel by panel, and makes a matrix of the entries (i, i, x) where it lies. */
ROUTINE(sparse) {
  ARGUMENT(a); ARGUMENT(i); ARGUMENT(x);
  const alchemist_array *rows, *copy, *diagonal, *placed;
  alchemist_array_info *info = NEW(array_info);
  alchemist_panel *panel = NEW(panel);
  alchemist_layout *appended = NEW(layout, .kind = ALCHEMIST_APPENDED, .storage = ALCHEMIST_SPARSE);
  TRY(job->check_paired(job, i->array, x->array));
  TRY(job->describe(job, a->array, info));
  TRY(job->create(job, ALCHEMIST_FLOAT64, 2, (int64_t[]){0, INT64_MAX}, appended, &rows));
  int64_t seen = 0;
  for (int64_t first = 0; first < info->local_rows; first += panel->rows) {
    TRY(job->pin_to_read(job, a->array, first, panel));
    REQUIRE(panel->index_bytes == 4);
    seen += panel->starts[panel->rows] - panel->starts[0];
    TRY(job->append_sparse(job, rows,
                           NEW(panel, .data = panel->data, .rows = panel->rows,
                               .entries = panel->entries, .starts = panel->starts,
                               .indices = panel->indices, .index_bytes = 4)));
    job->unpin(job, panel);
  }
  REQUIRE(info->storage == ALCHEMIST_SPARSE && seen == info->local_entries);
  TRY(job->with_columns(job, rows, info->columns, a->array, &copy));
  TRY(job->from_entries(job, i->array, i->array, x->array, info->shape, &diagonal));
  TRY(job->convert(job, diagonal, NEW(layout, .kind = ALCHEMIST_ROWS, .rows_of = a->array), 0, 0,
                   &placed));
  GIVE("copy", ARRAY, .array = copy);
  GIVE("diagonal", ARRAY, .array = placed);
  GIVE_FIELD(*info, entries);
  return ALCHEMIST_OK;
}

#define PARAMETER(called, kind, ...)                                                  \
  {.size = sizeof(alchemist_parameter), .name = #called, .help = "About " #called ".", \
   .type = ALCHEMIST_TYPE_##kind, __VA_ARGS__}
#define ENTRY(function, promises, ...)                                                          \
  {.size = sizeof(alchemist_routine), .name = #function, .help = "Does " #function ".",         \
   .flags = promises, .run = run, .data = (const void *)function,                               \
   .parameter_count = sizeof((alchemist_parameter[]){__VA_ARGS__}) / sizeof(alchemist_parameter), \
   .parameters = (const alchemist_parameter[]){__VA_ARGS__}}

static const alchemist_routine routines[] = {
    ENTRY(facts, 0),
    ENTRY(fail, ALCHEMIST_ALWAYS_AGREES, PARAMETER(status, INT)),
    ENTRY(echo, ALCHEMIST_PURE | ALCHEMIST_ANY_RANKS, PARAMETER(flag, BOOL), PARAMETER(real, FLOAT),
          PARAMETER(text, STRING), PARAMETER(blob, BYTES), PARAMETER(path, PATH),
          PARAMETER(numbers, INT, .flags = ALCHEMIST_LIST),
          PARAMETER(absent, INT, .flags = ALCHEMIST_OPTIONAL)),
    ENTRY(stamp, ALCHEMIST_PURE, PARAMETER(a, ARRAY, .flags = ALCHEMIST_TAKES_TRANSPOSED),
          PARAMETER(kind, INT)),
    ENTRY(append, 0),
    ENTRY(sparse, ALCHEMIST_PURE, PARAMETER(a, ARRAY, .storage = ALCHEMIST_SPARSE),
          PARAMETER(i, ARRAY, .dtypes = ALCHEMIST_INT64),
          PARAMETER(x, ARRAY, .dtypes = ALCHEMIST_FLOAT64 | ALCHEMIST_BOOL)),
};

static const char *diagnose(void) { return "frozen"; }

const alchemist_plugin *alchemist_library(void) {
  static struct {
    alchemist_plugin plugin;
    unsigned char rubbish[256];
  } table = {.plugin = {.size = sizeof(alchemist_plugin), .abi_version = ALCHEMIST_ABI_VERSION,
                        .mpi_family = ALCHEMIST_MPI_FAMILY, .help = "A plugin for release 0.1.",
                        .routine_count = sizeof routines / sizeof *routines, .routines = routines,
                        .diagnose = diagnose}};
  memset(table.rubbish, RUBBISH, sizeof table.rubbish);
  return &table.plugin;
}

/* A plugin that shows the Scala client every type of argument and output. */
#include <alchemist.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define COUNT(items) (int32_t)(sizeof items / sizeof *items)
#define PARAMETER(name, type, flags) {sizeof(alchemist_parameter), name, "", type, flags, 0, 0}
#define ROUTINE(run, count, parameters) \
  {sizeof(alchemist_routine), #run, "", ALCHEMIST_PURE, count, parameters, run, NULL}

static const alchemist_parameter scalars[] = {
    PARAMETER("flag", ALCHEMIST_TYPE_BOOL, ALCHEMIST_OPTIONAL),
    PARAMETER("count", ALCHEMIST_TYPE_INT, ALCHEMIST_OPTIONAL),
    PARAMETER("real", ALCHEMIST_TYPE_FLOAT, ALCHEMIST_OPTIONAL),
    PARAMETER("text", ALCHEMIST_TYPE_STRING, ALCHEMIST_OPTIONAL),
    PARAMETER("blob", ALCHEMIST_TYPE_BYTES, ALCHEMIST_OPTIONAL)};
static const alchemist_parameter terms[] = {
    PARAMETER("terms", ALCHEMIST_TYPE_FLOAT, ALCHEMIST_LIST)};

static alchemist_status echo(alchemist_job *job, const void *data) {
  for (int i = 0; i < COUNT(scalars); i++) {
    alchemist_value value = {.size = sizeof value};
    ALCHEMIST_TRY(job->argument(job, scalars[i].name, &value));
    if (value.type != ALCHEMIST_TYPE_NONE) ALCHEMIST_TRY(job->output(job, scalars[i].name, &value));
  }
  return ALCHEMIST_OK;
}

static alchemist_status sum(alchemist_job *job, const void *data) {
  alchemist_value list = {.size = sizeof list}, item = {.size = sizeof item};
  alchemist_value total = {.size = sizeof total, .type = ALCHEMIST_TYPE_FLOAT};
  ALCHEMIST_TRY(job->argument(job, "terms", &list));
  for (int64_t i = 0; i < list.length; i++) {
    ALCHEMIST_TRY(job->item(job, "terms", i, &item));
    total.real += item.real;
  }
  return job->output(job, "total", &total);
}

static alchemist_status output_3_by_2(alchemist_job *job, const char *name, int32_t dtype,
                                      const void *values, size_t bytes) {
  const int64_t shape[] = {3, 2};
  alchemist_layout layout = {.size = sizeof layout, .kind = ALCHEMIST_REPLICATED};
  alchemist_value value = {.size = sizeof value, .type = ALCHEMIST_TYPE_ARRAY};
  alchemist_panel panel = {.size = sizeof panel};
  ALCHEMIST_TRY(job->create(job, dtype, 2, shape, &layout, &value.array));
  ALCHEMIST_TRY(job->pin(job, value.array, 0, &panel));
  for (size_t i = 0; i < bytes; i++) ((char *)panel.data)[i] = ((const char *)values)[i];
  job->unpin(job, &panel);
  return job->output(job, name, &value);
}

static alchemist_status types(alchemist_job *job, const void *data) {
  const float reals[] = {0.5, 1.5, -2.5, 3.5, 4.5, 5.5};
  const int64_t wholes[] = {1, -2, 3, 4, 5, INT64_C(1) << 40};
  const char flags[] = {1, 0, 0, 1, 1, 1};
  ALCHEMIST_TRY(output_3_by_2(job, "float32", ALCHEMIST_FLOAT32, reals, sizeof reals));
  ALCHEMIST_TRY(output_3_by_2(job, "int64", ALCHEMIST_INT64, wholes, sizeof wholes));
  return output_3_by_2(job, "bool", ALCHEMIST_BOOL, flags, sizeof flags);
}

static alchemist_status endless(alchemist_job *job, const void *data) {
  for (;;) {
    job->progress(job, 0.5);
    usleep(10000);
    ALCHEMIST_TRY(job->agree(job, ALCHEMIST_OK));
  }
}

/* Runs until the file `text` exists. */
static alchemist_status await(alchemist_job *job, const void *data) {
  alchemist_value file = {.size = sizeof file};
  char begun[4096];
  ALCHEMIST_TRY(job->argument(job, "text", &file));
  snprintf(begun, sizeof begun, "%.*s.begun", (int)file.length, file.bytes);
  fclose(fopen(begun, "w"));
  begun[file.length] = 0;
  while (access(begun, F_OK) != 0) usleep(10000);
  return types(job, data);
}

static alchemist_status crash(alchemist_job *job, const void *data) { return raise(SIGKILL); }

/* Two factors, which are not the same in two starts of the server. */
static alchemist_status fickle(alchemist_job *job, const void *data) {
  double values[6];
  for (int i = 0; i < COUNT(values); i++) values[i] = (getpid() * (i + 7919L) * (i + 1)) % 101;
  ALCHEMIST_TRY(output_3_by_2(job, "u", ALCHEMIST_FLOAT64, values, sizeof values));
  return output_3_by_2(job, "v", ALCHEMIST_FLOAT64, values, sizeof values);
}

static alchemist_status diverge(alchemist_job *job, const void *data) {
  return job->fail(job, ALCHEMIST_NUMERICAL_ERROR, "the iteration diverged");
}

const alchemist_plugin *alchemist_library(void) {
  static const alchemist_routine routines[] = {
      ROUTINE(echo, COUNT(scalars), scalars), ROUTINE(sum, 1, terms), ROUTINE(types, 0, NULL),
      ROUTINE(endless, 0, NULL), ROUTINE(diverge, 0, NULL), ROUTINE(crash, 0, NULL),
      ROUTINE(await, COUNT(scalars), scalars), ROUTINE(fickle, 0, NULL),
      {sizeof(alchemist_routine), "impure", "", 0, COUNT(scalars), scalars, await, NULL}};
  static const alchemist_plugin plugin = {
      sizeof plugin, ALCHEMIST_ABI_VERSION, ALCHEMIST_MPI_FAMILY, "", COUNT(routines), routines};
  return &plugin;
}

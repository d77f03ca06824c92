/* A plugin whose routines tell how often they run, and wait, crash or change their minds. */
#include <alchemist.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#ifndef BUILD
#define BUILD "first"
#endif

#define COUNT(items) (int32_t)(sizeof(items) / sizeof(*(items)))
#define PARAMETER(name, help, type, flags) \
  {sizeof(alchemist_parameter), name, help, ALCHEMIST_TYPE_##type, flags, 0, 0}
#define ROUTINE(name, help, flags, parameters, run) \
  {sizeof(alchemist_routine), name, help, flags, COUNT(parameters), parameters, run, NULL}

static alchemist_value get(alchemist_job *job, const char *name) {
  alchemist_value value = {.size = sizeof value};
  job->argument(job, name, &value);
  return value;
}

static int exists(alchemist_value file) {
  return file.type != ALCHEMIST_TYPE_NONE && access(file.bytes, F_OK) == 0;
}

static const alchemist_parameter passed[] = {
    PARAMETER("a", "The array to return.", ARRAY, 0),
    PARAMETER("log", "A file that gains a byte for each run.", STRING, 0),
    PARAMETER("gate", "It waits while this file exists.", STRING, ALCHEMIST_OPTIONAL),
    PARAMETER("crash", "Whether to kill its process.", BOOL, ALCHEMIST_OPTIONAL),
};

static alchemist_status pass(alchemist_job *job, const void *data) {
  alchemist_value a = get(job, "a");
  int rank;
  MPI_Comm_rank(MPI_Comm_f2c(job->comm), &rank);
  if (rank == 0) {
    FILE *log = fopen(get(job, "log").bytes, "a");
    fputc('.', log);
    fclose(log);
    if (get(job, "crash").integer) raise(SIGKILL);
  }
  while (exists(get(job, "gate")) && !job->cancelled(job)) usleep(5000);
  return job->output(job, "a", &a);
}

static const alchemist_parameter paired[] = {
    PARAMETER("a", "An array.", ARRAY, 0),
    PARAMETER("b", "Another, of the same shape.", ARRAY, 0),
    PARAMETER("swap", "If this file exists, they change places.", STRING, 0),
};

static alchemist_status either(alchemist_job *job, const void *data) {
  int swap = exists(get(job, "swap"));
  alchemist_value first = get(job, swap ? "b" : "a"), second = get(job, swap ? "a" : "b");
  ALCHEMIST_TRY(job->output(job, "first", &first));
  return job->output(job, "second", &second);
}

static const alchemist_routine routines[] = {
    ROUTINE("pure", "Returns a.", ALCHEMIST_PURE, passed, pass),
    ROUTINE("impure", "Returns a.", 0, passed, pass),
    ROUTINE("either", "Factors that are not unique.", ALCHEMIST_PURE, paired, either),
};

const alchemist_plugin *alchemist_library(void) {
  static const alchemist_plugin plugin = {
      .size = sizeof plugin,
      .abi_version = ALCHEMIST_ABI_VERSION,
      .mpi_family = ALCHEMIST_MPI_FAMILY,
      .help = "The " BUILD " build.",
      .routine_count = COUNT(routines),
      .routines = routines,
  };
  return &plugin;
}

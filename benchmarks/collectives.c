/* A plugin that times MPI's broadcast and reduction of doubles, and checks what they deliver. */
#include <alchemist.h>
#include <stdlib.h>

#define TRIES 5

static int argument(alchemist_job *job, const char *name) {
  alchemist_value value = {.size = sizeof value};
  job->argument(job, name, &value);
  return (int)value.integer;
}

static alchemist_status give(alchemist_job *job, const char *name, double real) {
  alchemist_value value = {.size = sizeof value, .type = ALCHEMIST_TYPE_FLOAT, .real = real};
  return job->output(job, name, &value);
}

/* A reduction if `reduces` is not null. The root moves on each round, so rounds cannot overlap. */
static alchemist_status measure(alchemist_job *job, const void *reduces) {
  MPI_Comm comm = MPI_Comm_f2c(job->comm);
  int count = argument(job, "count"), rounds = argument(job, "rounds"), rank, ranks;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  double *own = malloc(2 * sizeof(double) * count), *sum = own + count, best = 1e300, wrong = 0;
  if (!own) abort();
  for (int try = 0; try < TRIES; try++) {
    for (int i = 0; i < count; i++) own[i] = i + rank + try, sum[i] = -1;
    MPI_Barrier(comm);
    double seconds = -MPI_Wtime();
    for (int round = 0; round < rounds * ranks; round++) {
      if (reduces) MPI_Reduce(own, sum, count, MPI_DOUBLE, MPI_SUM, round % ranks, comm);
      else MPI_Bcast(own, count, MPI_DOUBLE, round % ranks, comm);
    }
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
    if (seconds < best) best = seconds;
    for (int i = 0; i < count; i++)
      wrong += reduces ? sum[i] != ranks * (i + try + (ranks - 1) / 2.0) : own[i] != i + try;
  }
  free(own);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_DOUBLE, MPI_SUM, comm);
  ALCHEMIST_TRY(give(job, "seconds", best / (rounds * ranks)));
  return give(job, "wrong", wrong);
}

static const alchemist_parameter parameters[] = {
    {.size = sizeof *parameters, .name = "count", .help = "", .type = ALCHEMIST_TYPE_INT},
    {.size = sizeof *parameters, .name = "rounds", .help = "", .type = ALCHEMIST_TYPE_INT},
};

#define ROUTINE(title, reduces)                                                   \
  {.size = sizeof(alchemist_routine), .name = title, .help = "", .data = reduces, \
   .parameter_count = 2, .parameters = parameters, .run = measure}

const alchemist_plugin *alchemist_library(void) {
  static const alchemist_routine routines[] = {ROUTINE("broadcast", NULL), ROUTINE("reduce", "")};
  static const alchemist_plugin plugin = {
      .size = sizeof plugin,
      .abi_version = ALCHEMIST_ABI_VERSION,
      .mpi_family = ALCHEMIST_MPI_FAMILY,
      .help = "",
      .routine_count = 2,
      .routines = routines,
  };
  return &plugin;
}

/* An Alchemist plugin, which subtracts from each column its mean. alchemist.h documents `job`. */
#include <alchemist.h>
#include <limits.h>

/* Runs on every worker at once. Whatever it holds when it returns, the server frees. */
static alchemist_status centre(alchemist_job *job, const void *data) {
  (void)data;
  alchemist_value a = {.size = sizeof a};
  ALCHEMIST_TRY(job->argument(job, "a", &a));

  /* Arguments are read-only, so ask for a copy. Its rows stay on their workers. */
  alchemist_layout rows = {.size = sizeof rows, .kind = ALCHEMIST_ROWS};
  alchemist_value centred = {.size = sizeof centred, .type = ALCHEMIST_TYPE_ARRAY};
  alchemist_array_info info = {.size = sizeof info};
  ALCHEMIST_TRY(job->convert(job, a.array, &rows, 0, ALCHEMIST_WRITABLE, &centred.array));
  ALCHEMIST_TRY(job->describe(job, centred.array, &info));
  if (info.columns > INT_MAX)
    return job->fail(job, ALCHEMIST_INPUT_ERROR, "centre takes at most 2147483647 columns");

  void *zeros;
  ALCHEMIST_TRY(job->allocate(job, info.columns * sizeof(double), &zeros));
  double *sums = zeros;

  /* This worker's rows, of which there may be none, come in row-major panels. */
  alchemist_panel panel = {.size = sizeof panel};
  for (int64_t row = 0; row < info.local_rows; row += panel.rows) {
    ALCHEMIST_TRY(job->pin_to_read(job, centred.array, row, &panel));
    const double *values = panel.data;
    for (int64_t i = 0; i < panel.rows; i++)
      for (int64_t j = 0; j < panel.columns; j++) sums[j] += values[i * panel.leading + j];
    job->unpin(job, &panel);
  }

  /* Agree before MPI: a worker that had failed would leave the others waiting there. */
  ALCHEMIST_TRY(job->agree(job, ALCHEMIST_OK));
  MPI_Allreduce(MPI_IN_PLACE, sums, (int)info.columns, MPI_DOUBLE, MPI_SUM,
                MPI_Comm_f2c(job->comm));

  for (int64_t row = 0; row < info.local_rows; row += panel.rows) {
    ALCHEMIST_TRY(job->pin(job, centred.array, row, &panel));
    double *values = panel.data;
    for (int64_t i = 0; i < panel.rows; i++)
      for (int64_t j = 0; j < panel.columns; j++)
        values[i * panel.leading + j] -= sums[j] / info.stored_rows;
    job->unpin(job, &panel);
  }
  return job->output(job, "centred", &centred);
}

/* The clients learn each routine's name, help and parameters from these tables. */
static const alchemist_parameter centre_parameters[] = {
    {.size = sizeof(alchemist_parameter),
     .name = "a",
     .help = "Any array.",
     .type = ALCHEMIST_TYPE_ARRAY,
     .dtypes = ALCHEMIST_FLOAT64},
};

static const alchemist_routine routines[] = {
    {.size = sizeof(alchemist_routine),
     .name = "centre",
     .help = "Subtracts each column's mean.",
     .flags = ALCHEMIST_PURE | ALCHEMIST_ALWAYS_AGREES,
     .parameter_count = sizeof centre_parameters / sizeof *centre_parameters,
     .parameters = centre_parameters,
     .run = centre},
};

const alchemist_plugin *alchemist_library(void) {
  static const alchemist_plugin plugin = {
      .size = sizeof plugin,
      .abi_version = ALCHEMIST_ABI_VERSION,
      .mpi_family = ALCHEMIST_MPI_FAMILY,
      .help = "Centres arrays.",
      .routine_count = sizeof routines / sizeof *routines,
      .routines = routines,
  };
  return &plugin;
}

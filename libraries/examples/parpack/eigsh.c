/* PARPACK's eigensolver as an Alchemist plugin: an MPI library that we did not write.
 *
 * PARPACK keeps a block of each vector on each rank, and returns whenever it wants y = A x.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include <alchemist.h>
#include <math.h>
#include <parpack.h>

/* Bounds that keep PARPACK's offsets within its 32-bit integers. */
enum { MOST_ROWS = 700000000, MOST_PAIRS = 20000, MOST_RESTARTS = 1000 };

#define SIZED(type, name, ...) alchemist_##type name = {.size = sizeof name, __VA_ARGS__}
#define FAIL(kind, message) job->fail(job, ALCHEMIST_##kind##_ERROR, message)
#define EACH_ENTRY(a, i, e) for (int64_t e = (a).starts[i]; e < (a).starts[i + 1]; e++)

/* This rank's rows of A, and the ranks that have any: PARPACK refuses an empty block. */
typedef struct {
  alchemist_panel a;
  MPI_Comm team;
  int *counts, *starts;
  double norm, *whole;
} operator;

/* y = (A / norm + 2 I) x. Its eigenvalues are in [1, 3], as PARPACK's relative test needs. */
static void multiply(const operator *op, const double *x, double *y) {
  const double *values = op->a.data;
  const uint32_t *columns = op->a.indices;
  MPI_Allgatherv(x, op->a.rows, MPI_DOUBLE, op->whole, op->counts, op->starts, MPI_DOUBLE,
                 op->team);
  for (int64_t i = 0; i < op->a.rows; i++) {
    y[i] = 2 * x[i];
    EACH_ENTRY(op->a, i, e) y[i] += values[e] / op->norm * op->whole[columns[e]];
  }
}

/* Collective. Fills in the k eigenvalues `w`, and this rank's rows of the eigenvectors `v`. */
static alchemist_status solve(alchemist_job *job, operator op, int n, int k, double *w, double *v) {
  int m = op.a.rows, ncv = fmin(n, fmax(2 * k + 1, 20)), lworkl = ncv * (ncv + 8);
  int ido = 0, info = 1, iparam[11] = {[0] = 1, [2] = MOST_RESTARTS, [3] = 1, [6] = 1}, ipntr[14];
  double tol = 4e-15; /* With the default, ε, rounding can stall it on equal eigenvalues. */
  void *reals, *integers;
  ALCHEMIST_TRY(job->allocate(job, ((ncv + 4L) * m + lworkl + n) * sizeof(double), &reals));
  ALCHEMIST_TRY(job->allocate(job, (2 * job->ranks + 1 + ncv) * sizeof(int), &integers));
  double *basis = reals, *resid = basis + (int64_t)ncv * m, *workd = resid + m;
  double *workl = workd + 3 * m;
  op.whole = workl + lworkl, op.counts = integers, op.starts = op.counts + job->ranks;
  int *select = op.starts + job->ranks + 1, member;

  MPI_Comm all = MPI_Comm_f2c(job->comm);
  ALCHEMIST_TRY(job->agree(job, ALCHEMIST_OK));
  MPI_Comm_split(all, m > 0, 0, &op.team);
  MPI_Comm_rank(op.team, &member);
  MPI_Allgather(&m, 1, MPI_INT, op.counts, 1, MPI_INT, op.team);
  for (int r = 0; r < job->ranks; r++) op.starts[r + 1] = op.starts[r] + op.counts[r];
  for (int i = 0; i < m; i++) resid[i] = sin(pow(op.starts[member] + i + 1, 2)); /* The start. */

  MPI_Fint team = MPI_Comm_c2f(op.team);
  alchemist_status status = ALCHEMIST_OK;
  /* Ranks with no rows go round too, since `agree` needs all. It is how a cancel gets in. */
  for (int busy = 1; busy && !(status = job->agree(job, ALCHEMIST_OK));) {
    if (m) pdsaupd_c(team, &ido, "I", m, "LA", k, tol, resid, ncv, basis, m, iparam, ipntr,
                     workd, workl, lworkl, &info);
    if ((busy = ido == 1 || ido == -1)) multiply(&op, workd + ipntr[0] - 1, workd + ipntr[1] - 1);
    MPI_Allreduce(MPI_IN_PLACE, &busy, 1, MPI_INT, MPI_MAX, all);
  }
  if (m && !status && !info)
    pdseupd_c(team, 1, "A", select, w, basis, m, 0, "I", m, "LA", k, tol, resid, ncv, basis, m,
              iparam, ipntr, workd, workl, lworkl, &info);
  int wrong = m && info;
  for (int j = 0; m && !status && !info && j < k; j++) {
    const double *x = basis + (int64_t)j * m;
    multiply(&op, x, workd);
    for (int64_t i = 0; i < m; i++) v[i * k + j] = x[i];
    for (int64_t i = 0; i < m; i++) wrong |= !(fabs(workd[i] - w[j] * x[i]) < 1e-10);
  }
  MPI_Comm_free(&op.team);
  if (status) return status;
  for (int j = 0; j < k; j++) w[j] = m ? (w[j] - 2) * op.norm : -INFINITY;
  MPI_Allreduce(MPI_IN_PLACE, w, k, MPI_DOUBLE, MPI_MAX, all);
  return wrong ? FAIL(NUMERICAL, "PARPACK did not converge; is a symmetric?") : ALCHEMIST_OK;
}

static alchemist_status eigsh(alchemist_job *job, const void *data) {
  (void)data;
  SIZED(value, a); SIZED(value, k); SIZED(array_info, info);
  ALCHEMIST_TRY(job->argument(job, "a", &a));
  ALCHEMIST_TRY(job->argument(job, "k", &k));
  ALCHEMIST_TRY(job->describe(job, a.array, &info));
  if (info.ndim != 2 || info.rows != info.columns || info.rows > MOST_ROWS)
    return FAIL(INPUT, "eigsh needs a square matrix, of at most 700000000 rows");
  if (k.integer < 1 || k.integer >= info.rows || k.integer > MOST_PAIRS)
    return FAIL(INPUT, "k must be at least 1, below the number of rows, and at most 20000");

  const alchemist_array *matrix;
  operator op = {.a.size = sizeof op.a};
  SIZED(layout, blocks, .kind = ALCHEMIST_ROW_BLOCKS, .storage = ALCHEMIST_SPARSE);
  ALCHEMIST_TRY(job->convert(job, a.array, &blocks, 0, 0, &matrix));
  ALCHEMIST_TRY(job->pin(job, matrix, 0, &op.a));
  for (int64_t i = 0; i < op.a.rows; i++) {
    double sum = 0;
    EACH_ENTRY(op.a, i, e) sum += fabs(((const double *)op.a.data)[e]);
    /* On NaN, LAPACK may end the process. */
    if (!isfinite(sum)) return FAIL(INPUT, "a has NaN or infinity, or a row whose sum overflows");
    op.norm = fmax(op.norm, sum);
  }
  ALCHEMIST_TRY(job->agree(job, ALCHEMIST_OK));
  MPI_Allreduce(MPI_IN_PLACE, &op.norm, 1, MPI_DOUBLE, MPI_MAX, MPI_Comm_f2c(job->comm));
  if (op.norm == 0) op.norm = 1;

  SIZED(layout, everywhere, .kind = ALCHEMIST_REPLICATED);
  SIZED(layout, as_matrix, .kind = ALCHEMIST_ROW_BLOCKS, .local_rows = op.a.rows);
  SIZED(value, w, .type = ALCHEMIST_TYPE_ARRAY);
  SIZED(value, v, .type = ALCHEMIST_TYPE_ARRAY, .rows_of = a.array);
  SIZED(panel, values); SIZED(panel, vectors);
  int64_t shape[] = {info.rows, k.integer};
  ALCHEMIST_TRY(job->create(job, ALCHEMIST_FLOAT64, 1, &k.integer, &everywhere, &w.array));
  ALCHEMIST_TRY(job->create(job, ALCHEMIST_FLOAT64, 2, shape, &as_matrix, &v.array));
  ALCHEMIST_TRY(job->pin(job, w.array, 0, &values));
  ALCHEMIST_TRY(job->pin(job, v.array, 0, &vectors));
  ALCHEMIST_TRY(solve(job, op, info.rows, k.integer, values.data, vectors.data));
  ALCHEMIST_TRY(job->output(job, "w", &w));
  return job->output(job, "v", &v);
}

static const alchemist_parameter parameters[] = {
    {.size = sizeof *parameters, .name = "a", .help = "A symmetric matrix, dense or sparse.",
     .type = ALCHEMIST_TYPE_ARRAY, .dtypes = ALCHEMIST_FLOAT64,
     .storage = ALCHEMIST_DENSE | ALCHEMIST_SPARSE},
    {.size = sizeof *parameters, .name = "k", .help = "How many.", .type = ALCHEMIST_TYPE_INT}};

static const SIZED(routine, routine, .name = "eigsh", .run = eigsh, .parameter_count = 2,
                   .parameters = parameters, .flags = ALCHEMIST_ALWAYS_AGREES,
                   .help = "The k largest eigenvalues w, ascending, and their vectors v. As in "
                           "SciPy's eigsh, copies of a repeated eigenvalue may be missed.");

static const SIZED(plugin, plugin, .abi_version = ALCHEMIST_ABI_VERSION, .routine_count = 1,
                   .mpi_family = ALCHEMIST_MPI_FAMILY, .routines = &routine, .help = "PARPACK.");

const alchemist_plugin *alchemist_library(void) { return &plugin; }

/* The SDK's calls of MPI, which mpi.rs declares. MPI's types and constants differ by family and
 * are known only to C, so handles cross as MPI_Fint and element types as those of alchemist.h.
 *
 * An error in MPI ends the job, so no status is checked. */

#include <alchemist.h>
#include <sched.h>

_Static_assert(sizeof(MPI_Fint) == sizeof(int32_t), "Rust takes an MPI_Fint for an i32");

enum combine { SUM, MAX, MIN };

struct transfer {
  void *data;
  int32_t count, peer;
  MPI_Fint request;
};

static MPI_Datatype type_of(int32_t dtype) {
  switch (dtype) {
    case ALCHEMIST_FLOAT64: return MPI_DOUBLE;
    case ALCHEMIST_FLOAT32: return MPI_FLOAT;
    case ALCHEMIST_INT64: return MPI_INT64_T;
    default: return MPI_UINT8_T;
  }
}

/* MPI's own wait keeps the core, which with more ranks than cores the awaited rank may need. */
static void await(MPI_Request request) {
  for (int done;; sched_yield()) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done) return;
  }
}

void alchemist_sdk_place(MPI_Fint comm, int *rank, int *size) {
  MPI_Comm_rank(MPI_Comm_f2c(comm), rank);
  MPI_Comm_size(MPI_Comm_f2c(comm), size);
}

MPI_Fint alchemist_sdk_split(MPI_Fint comm, int32_t colour) {
  MPI_Comm team;
  MPI_Comm_split(MPI_Comm_f2c(comm), colour, 0, &team);
  return MPI_Comm_c2f(team);
}

void alchemist_sdk_free(MPI_Fint comm) {
  MPI_Comm team = MPI_Comm_f2c(comm);
  MPI_Comm_free(&team);
}

void alchemist_sdk_broadcast(MPI_Fint comm, int32_t dtype, void *data, int32_t count,
                             int32_t root) {
  MPI_Request request;
  MPI_Ibcast(data, count, type_of(dtype), root, MPI_Comm_f2c(comm), &request);
  await(request);
}

void alchemist_sdk_reduce(MPI_Fint comm, int32_t dtype, const void *from, void *to, int32_t count,
                          enum combine how) {
  MPI_Request request;
  MPI_Op operation = how == SUM ? MPI_SUM : how == MAX ? MPI_MAX : MPI_MIN;
  MPI_Ireduce(from, to, count, type_of(dtype), operation, 0, MPI_Comm_f2c(comm), &request);
  await(request);
}

void alchemist_sdk_all_max(MPI_Fint comm, const int64_t *from, int64_t *to, int32_t count) {
  MPI_Request request;
  MPI_Iallreduce(from, to, count, MPI_INT64_T, MPI_MAX, MPI_Comm_f2c(comm), &request);
  await(request);
}

void alchemist_sdk_all_to_all(MPI_Fint comm, const size_t *from, size_t *to) {
  MPI_Request request;
  MPI_Ialltoall(from, sizeof *from, MPI_BYTE, to, sizeof *to, MPI_BYTE, MPI_Comm_f2c(comm),
                &request);
  await(request);
}

void alchemist_sdk_gather_all(MPI_Fint comm, int32_t dtype, const void *from, int32_t count,
                              void *to, const int *counts, const int *starts) {
  MPI_Request request;
  MPI_Datatype type = type_of(dtype);
  MPI_Iallgatherv(from, count, type, to, counts, starts, type, MPI_Comm_f2c(comm), &request);
  await(request);
}

/* The first `receives` of the `count` transfers come in, and the others go out. */
void alchemist_sdk_transfer(MPI_Fint comm, int32_t dtype, struct transfer *transfers,
                            size_t receives, size_t count) {
  for (size_t i = 0; i < count; i++) {
    struct transfer *t = &transfers[i];
    MPI_Request request;
    if (i < receives)
      MPI_Irecv(t->data, t->count, type_of(dtype), t->peer, 0, MPI_Comm_f2c(comm), &request);
    else
      MPI_Isend(t->data, t->count, type_of(dtype), t->peer, 0, MPI_Comm_f2c(comm), &request);
    t->request = MPI_Request_c2f(request);
  }
  for (size_t i = 0; i < count; i++) await(MPI_Request_f2c(transfers[i].request));
}

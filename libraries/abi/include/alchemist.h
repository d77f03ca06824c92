/* The interface between the Alchemist server and its plugins.
 *
 * A plugin is a shared object that exports `alchemist_library`, which returns a table of
 * routines. The server calls a routine on every rank of a group at once, on the one thread that
 * may call MPI, and gives it an `alchemist_job`: the communicator and the callbacks.
 *
 * A plugin never initialises or finalises MPI, never uses MPI_COMM_WORLD, never exits, and lets
 * no exception out of a routine.
 *
 * Every struct starts with its own size, which whoever declares the variable sets, also for a
 * struct that the server fills in. Start from zeros, as `{.size = sizeof x}` does.
 *
 * A compiled plugin keeps working with later servers. Fields are only ever added beyond the whole
 * size of a struct, padding included, and zero is the default of each. Every release that adds
 * anything raises ALCHEMIST_ABI_VERSION. A server refuses a plugin of a later version than its own,
 * and gives one of an earlier version no constant that its header lacks.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef ALCHEMIST_H
#define ALCHEMIST_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ALCHEMIST_ABI_VERSION 1

/* The family of MPI whose binary interface the plugin was compiled for. */
#define ALCHEMIST_MPI_OTHER 0
#define ALCHEMIST_MPI_MPICH 1
#define ALCHEMIST_MPI_OPEN_MPI 2
#if defined(OPEN_MPI)
#define ALCHEMIST_MPI_FAMILY ALCHEMIST_MPI_OPEN_MPI
#elif defined(MPICH_VERSION)
#define ALCHEMIST_MPI_FAMILY ALCHEMIST_MPI_MPICH
#else
#define ALCHEMIST_MPI_FAMILY ALCHEMIST_MPI_OTHER
#endif

/* What routines and callbacks return. Each error reaches the client as the class of its name. */
typedef int32_t alchemist_status;
#define ALCHEMIST_OK 0
#define ALCHEMIST_INPUT_ERROR 1
#define ALCHEMIST_NUMERICAL_ERROR 2
#define ALCHEMIST_MEMORY_ERROR 3
#define ALCHEMIST_ACCESS_ERROR 4
#define ALCHEMIST_LIBRARY_ERROR 5
#define ALCHEMIST_STOPPED 6 /* The call was cancelled, or another rank failed. */

/* Returns from the routine unless `call` gives ALCHEMIST_OK. The server then releases every
 * array, pin and allocation of the call. */
#define ALCHEMIST_TRY(call)                        \
  do {                                             \
    alchemist_status alchemist_tried_ = (call);    \
    if (alchemist_tried_) return alchemist_tried_; \
  } while (0)

/* ---- Arrays ---------------------------------------------------------------------------------
 *
 * An array has 0 to 32 dimensions, and is stored as a matrix: its first axis (rows) by the
 * product of the others (columns). Rows may be absent; they are zero and take no memory.
 * Arguments arrive in the layout ALCHEMIST_ROWS and are read-only. */

typedef struct alchemist_array alchemist_array;

/* Element types. They are bits, so that a parameter can accept several. A bool is one byte. */
#define ALCHEMIST_FLOAT64 1
#define ALCHEMIST_FLOAT32 2
#define ALCHEMIST_INT64 4
#define ALCHEMIST_BOOL 8

/* Kinds of storage, also bits. */
#define ALCHEMIST_DENSE 1
/* Panels of compressed rows (CSR), in any layout but ALCHEMIST_BLOCK_CYCLIC. */
#define ALCHEMIST_SPARSE 2

/* Layouts. */
/* Each rank holds some of the stored rows, in ascending order, in row-major panels. */
#define ALCHEMIST_ROWS 0
/* Each rank holds one range of rows, in rank order, as one row-major panel. */
#define ALCHEMIST_ROW_BLOCKS 1
/* ScaLAPACK's layout, as one column-major panel. The first block is on rank 0, and rank r is at
 * (r / grid_columns, r % grid_columns). Ranks beyond the grid hold nothing, so a 1 x 1 grid
 * gives rank 0 the whole matrix, ready for LAPACK. */
#define ALCHEMIST_BLOCK_CYCLIC 2
/* Each rank holds the whole array, as one row-major panel. */
#define ALCHEMIST_REPLICATED 3
/* For `create` only. The array starts with no rows, and each rank adds its own with `append`.
 * Once it is converted, given keys or output, its rows are in rank order, and have been evened
 * out if the shares were very unequal and there was room. */
#define ALCHEMIST_APPENDED 4

typedef struct alchemist_layout {
  size_t size;
  int32_t kind;
  /* ALCHEMIST_ROWS: each row lies where this array's does, which must be in rows too and have as
   * many. Rows absent from it are left out, and its keys are taken. If NULL, `convert` leaves rows
   * where they are, and rows that must be placed are spread evenly. */
  const alchemist_array *rows_of;
  /* ALCHEMIST_ROW_BLOCKS: this rank's number of rows. If 0 on every rank, an even share. */
  int64_t local_rows;
  /* ALCHEMIST_BLOCK_CYCLIC. Zeros ask for the server's choice: square blocks, and a grid of all
   * the ranks, both the same throughout a call. */
  int64_t grid_rows, grid_columns, row_block, column_block;
  /* Of the result, or 0 for dense, whatever the source's. A dense array loses its zeros on becoming
   * sparse. With no `rows_of`, rows may then be evened out, as on becoming dense. Sparse rows that
   * must be placed are spread by their entries. `create` makes only an appended array sparse. */
  int32_t storage;
} alchemist_layout;

/* Flags of `convert`. */
/* Make a copy that may be written. Without this, the result is read-only, and shares the
 * source's memory when nothing has to move. Of a sparse copy, only the values may be written. */
#define ALCHEMIST_WRITABLE 1
/* Number the stored rows from 0, as if the absent ones did not exist. Without this, every
 * layout but ALCHEMIST_ROWS holds zeros for them. */
#define ALCHEMIST_STORED_ROWS 2
/* Swap rows and columns, after the above. The result has two dimensions. */
#define ALCHEMIST_TRANSPOSE 4

typedef struct alchemist_array_info {
  size_t size;
  int32_t dtype, storage, layout, ndim;
  const int64_t *shape;             /* Valid until the array is released. */
  int64_t rows, columns;            /* Of the whole matrix. */
  int64_t stored_rows;              /* `rows`, less the absent ones. */
  int64_t local_rows, local_columns; /* Of this rank's part. */
  /* ALCHEMIST_BLOCK_CYCLIC only. Beyond the grid, `grid_row` and `grid_column` are -1. */
  int64_t grid_rows, grid_columns, row_block, column_block, grid_row, grid_column;
  int64_t entries, local_entries; /* ALCHEMIST_SPARSE only: of the whole array, and this rank's. */
} alchemist_array_info;

/* Consecutive local rows. Row-major panels have no gaps: `leading` is `columns`, or 1 if that
 * is 0. In a column-major panel it is the array's `local_rows`, or 1 if that is 0. */
typedef struct alchemist_panel {
  size_t size;
  void *data; /* Never NULL, and aligned for the element type. Valid only while pinned. */
  int64_t rows, columns, leading;
  uint64_t pin; /* The server's, for `unpin`. Its value means nothing to a plugin. */
  /* ALCHEMIST_SPARSE only. `data` and `indices` hold the values and columns of `entries` entries,
   * of which row i has those from starts[i] up to starts[i + 1]. Its columns strictly ascend. */
  int64_t entries;
  const int64_t *starts;
  const void *indices;
  int32_t index_bytes; /* 4, unsigned, if the array has at most 2^31 columns; else 8. */
} alchemist_panel;

/* The keys of one rank's rows, in their order. */
typedef struct alchemist_keys {
  size_t size;
  int32_t type;     /* ALCHEMIST_TYPE_INT or _STRING; _NONE if the array has no keys. */
  const char *name; /* Of the key column. */
  int64_t count;    /* The array's `local_rows`. */
  /* Each key; for strings, where each ends in `text`. */
  const int64_t *integers;
  const char *text; /* The strings (UTF-8), end to end. */
} alchemist_keys;

/* ---- Arguments and outputs ------------------------------------------------------------------ */

#define ALCHEMIST_TYPE_NONE 0 /* An optional argument that was not given. */
#define ALCHEMIST_TYPE_BOOL 1
#define ALCHEMIST_TYPE_INT 2
#define ALCHEMIST_TYPE_FLOAT 3
#define ALCHEMIST_TYPE_STRING 4
#define ALCHEMIST_TYPE_BYTES 5
#define ALCHEMIST_TYPE_ARRAY 6
#define ALCHEMIST_TYPE_LIST 7 /* Arguments only. */
/* Arguments only. A string that names a file on the workers, as the client gave it. It is absolute
 * and leads under a data folder, but may be a pattern or a link: `resolve` what you open. */
#define ALCHEMIST_TYPE_PATH 8

typedef struct alchemist_value {
  size_t size;
  int32_t type;
  int32_t transposed; /* Arguments only: see ALCHEMIST_TAKES_TRANSPOSED. */
  int64_t integer;    /* A bool or an int. */
  double real;
  /* A string (UTF-8) or bytes. An argument's last as long as the call, and are followed by a
   * zero byte. An output's are copied. */
  const char *bytes;
  int64_t length; /* Of the string, bytes or list. An output string of length 0 is a C string. */
  const alchemist_array *array;
  /* Outputs only, optional: the argument whose rows these are. `array` has a row for each row
   * stored there, and takes those rows' places, positions and keys. (Or it has a row for the
   * absent ones too, and keeps them.) */
  const alchemist_array *rows_of;
} alchemist_value;

/* ---- The job -------------------------------------------------------------------------------- */

#define ALCHEMIST_LOG_ERROR 1
#define ALCHEMIST_LOG_WARN 2
#define ALCHEMIST_LOG_INFO 3
#define ALCHEMIST_LOG_DEBUG 4

/* Kinds of access to a file. To write one is also to make temporary files beside it. */
#define ALCHEMIST_READ 1
#define ALCHEMIST_WRITE 2

/* One call of a routine, on one rank. Use it only on the routine's thread, until it returns.
 *
 * Every rank must make the callbacks marked "Collective", in the same order and with the same
 * shapes. Each starts with `agree`, and succeeds on all ranks or on none. A callback that fails
 * has recorded its own message; return its status. */
typedef struct alchemist_job alchemist_job;
struct alchemist_job {
  size_t size;
  MPI_Fint comm; /* For MPI_Comm_f2c. The server owns it, and sends nothing on it. */
  int32_t rank, ranks;
  int32_t threads; /* How many this rank should use. */
  /* How many it may use while the call's other ranks wait in `agree`, where they sleep. */
  int32_t solo_threads;

  /* Records why this rank fails, and returns `status`. The first message of a status is kept. */
  alchemist_status (*fail)(alchemist_job *, alchemist_status status, const char *message);
  /* Collective. Gives ALCHEMIST_OK if every rank passed that and the call is not cancelled. After
   * any other result, return it without further MPI. A rank that returns an error from the
   * routine joins its peers' next `agree` as failed, so call this before your own MPI wherever
   * one rank might have failed alone. If they do not come within the grace period, the server
   * ends. */
  alchemist_status (*agree)(alchemist_job *, alchemist_status status);
  /* Whether this rank has heard that the call is cancelled. Ranks hear at different times: use it
   * to cut local work short, and go on to `agree`. */
  int32_t (*cancelled)(alchemist_job *);
  void (*progress)(alchemist_job *, double fraction); /* Rank 0's reaches the client. */
  void (*log)(alchemist_job *, int32_t level, const char *message);

  /* Zeroed workspace within the memory budget, aligned to 64 bytes. */
  alchemist_status (*allocate)(alchemist_job *, uint64_t bytes, void **memory);
  void (*deallocate)(alchemist_job *, void *memory);
  /* What is left of this rank's budget, counting as free the panels that could be spilled. */
  uint64_t (*memory_free)(alchemist_job *);

  /* The argument of a declared parameter, and one item of a list argument. */
  alchemist_status (*argument)(alchemist_job *, const char *name, alchemist_value *value);
  alchemist_status (*item)(alchemist_job *, const char *name, int64_t i, alchemist_value *value);
  /* Adds an output. All ranks add the same ones; numbers and strings are taken from rank 0. An
   * array may be in any layout, and may be released afterwards. It is read, and moved into rows,
   * once the routine has returned. */
  alchemist_status (*output)(alchemist_job *, const char *name, const alchemist_value *value);

  alchemist_status (*describe)(alchemist_job *, const alchemist_array *, alchemist_array_info *);
  /* The position in the whole array of a local row, and how many local rows from there on have
   * consecutive positions. `run` may be NULL. */
  alchemist_status (*position)(alchemist_job *, const alchemist_array *, int64_t local_row,
                               int64_t *row, int64_t *run);
  /* Fails unless row i of one argument is known to belong with row i of the other. Two separate
   * sends from Spark need not line up. `convert` checks this for `rows_of`. */
  alchemist_status (*check_paired)(alchemist_job *, const alchemist_array *,
                                   const alchemist_array *);
  /* Collective. Gives the array in `layout`. A `dtype` of 0 keeps the element type; the others
   * that it can give are the two floating types. */
  alchemist_status (*convert)(alchemist_job *, const alchemist_array *, const alchemist_layout *,
                              int32_t dtype, int32_t flags, const alchemist_array **result);
  /* Collective. Makes a writable array of zeros. */
  alchemist_status (*create)(alchemist_job *, int32_t dtype, int32_t ndim, const int64_t *shape,
                             const alchemist_layout *, const alchemist_array **result);
  /* Adds a panel of zeros to this rank's part of an ALCHEMIST_APPENDED array, and pins it. */
  alchemist_status (*append)(alchemist_job *, const alchemist_array *, int64_t rows,
                             alchemist_panel *);
  /* Gives up an array before the routine returns. Its pinned panels stay valid. */
  void (*release)(alchemist_job *, const alchemist_array *);

  /* Pins the rows from `local_row` to the end of their panel. Row 0 can always be pinned, and
   * gives no rows if this rank has none. Write only to arrays that are writable. A panel that
   * was spilled needs room in the budget, so this can fail on one rank alone. */
  alchemist_status (*pin)(alchemist_job *, const alchemist_array *, int64_t local_row,
                          alchemist_panel *);
  void (*unpin)(alchemist_job *, const alchemist_panel *);

  /* Names a method that the routine used, and the flops of that step over all ranks, for the
   * client's profile. Rank 0's notes count: the names in order, each once, and the flops added. */
  void (*note)(alchemist_job *, const char *method, double flops);

  /* Where an absolute path leads once its links are followed, whether or not a file is there.
   * Fails with ALCHEMIST_ACCESS_ERROR outside the server's data folders. The result is valid until
   * the next `resolve`. Check in this way every path that a file or a folder gives, too. */
  alchemist_status (*resolve)(alchemist_job *, const char *path, int32_t access,
                              const char **resolved);

  /* Only an array in rows has keys. They are valid until it is released. */
  alchemist_status (*keys)(alchemist_job *, const alchemist_array *, alchemist_keys *);
  /* Collective. The same array, which is in rows or appended, with a copy of these keys. The result
   * is read-only. A key that is repeated, on any ranks, is an ALCHEMIST_INPUT_ERROR. */
  alchemist_status (*with_keys)(alchemist_job *, const alchemist_array *, const alchemist_keys *,
                                const alchemist_array **result);
  /* Keeps only the first `rows` rows of the panel that was appended last, which is not pinned. */
  alchemist_status (*shorten)(alchemist_job *, const alchemist_array *, int64_t rows);

  /* Collective. The same elements, in row-major order, in another shape and in rows. If the first
   * axis keeps its length, the result shares the source's memory and keys. It is read-only. */
  alchemist_status (*reshape)(alchemist_job *, const alchemist_array *, int32_t ndim,
                              const int64_t *shape, const alchemist_array **result);

  /* As `append`, for a sparse array: adds a copy of a panel of your own, with indices of either
   * size. Its rows may be unsorted, and entries that share a place are added up. */
  alchemist_status (*append_sparse)(alchemist_job *, const alchemist_array *,
                                    const alchemist_panel *);
  /* Collective. The entries of a sparse array, as a read-only matrix in rows with this many columns.
   * Where their number is known only at the end, append to an array of INT64_MAX columns. Unless
   * `rows_of` is NULL, each rank must have as many rows as it has there, and they take those rows'
   * positions and keys. */
  alchemist_status (*with_columns)(alchemist_job *, const alchemist_array *, int64_t columns,
                                   const alchemist_array *rows_of, const alchemist_array **result);
  /* Collective. The read-only sparse matrix, in rows, whose entries three vectors list: two of
   * int64, and the values. They may be in any order, and those that share a place are added up. */
  alchemist_status (*from_entries)(alchemist_job *, const alchemist_array *rows,
                                   const alchemist_array *columns, const alchemist_array *values,
                                   const int64_t shape[2], const alchemist_array **result);

  /* On a server with a state folder, arrays in ALCHEMIST_ROWS or ALCHEMIST_APPENDED may outgrow the
   * budget: only workspace, the other layouts and pinned panels must fit in it. */
  uint64_t panel_bytes; /* The size to which the server cuts panels. Append none larger. */
  /* What such arrays can still take on this rank, in memory and on disk. */
  uint64_t (*array_room)(alchemist_job *);
  /* As `pin`, for a panel of a writable array that you will only read: it is not spilled anew. */
  alchemist_status (*pin_to_read)(alchemist_job *, const alchemist_array *, int64_t local_row,
                                  alchemist_panel *);
};

/* ---- The table ------------------------------------------------------------------------------ */

/* Flags of a parameter. */
#define ALCHEMIST_OPTIONAL 1
#define ALCHEMIST_LIST 2 /* A list of values of the parameter's type. */
/* When the client passes `A.T`, the routine gets A and `transposed`, in place of a copy. */
#define ALCHEMIST_TAKES_TRANSPOSED 4

typedef struct alchemist_parameter {
  size_t size;
  const char *name, *help;
  int32_t type;
  int32_t flags;
  /* Arrays: the element types accepted, or 0 for all that this header names. Another is converted
   * to float64 if that is accepted, and else refused. */
  int32_t dtypes;
  /* Arrays: the kinds of storage accepted, or 0 for dense. Another is converted, if the copy fits
   * the memory budget. */
  int32_t storage;
} alchemist_parameter;

/* Flags of a routine. */
/* The outputs depend on the arguments alone and nothing else changes, so it may be run again. */
#define ALCHEMIST_PURE 1
/* It calls `agree` before all MPI that a failed rank could miss, so a failed rank may wait for
 * its peers without a grace period, however long they compute. */
#define ALCHEMIST_ALWAYS_AGREES 2
/* It gives the same results on any number of ranks, and has little to do if its arrays are tiny.
 * Such a call may then run on one rank alone, which is quicker than waking the others. */
#define ALCHEMIST_ANY_RANKS 4

typedef struct alchemist_routine {
  size_t size;
  const char *name, *help;
  int32_t flags;
  int32_t parameter_count;
  const alchemist_parameter *parameters;
  alchemist_status (*run)(alchemist_job *, const void *data);
  const void *data; /* Passed to `run`. */
} alchemist_routine;

typedef struct alchemist_plugin {
  size_t size;
  int32_t abi_version; /* ALCHEMIST_ABI_VERSION */
  int32_t mpi_family;  /* ALCHEMIST_MPI_FAMILY */
  const char *help;
  int32_t routine_count;
  const alchemist_routine *routines;
  /* Optional: lines for `alchemist doctor`, such as the BLAS in use. It must not call MPI. A line
   * that starts with "problem: " or "warning: " is shown as one. */
  const char *(*diagnose)(void);
} alchemist_plugin;

/* The entry point. The table, and all that it points to, must last as long as the process. */
__attribute__((visibility("default"))) const alchemist_plugin *alchemist_library(void);

#ifdef __cplusplus
}
#endif

#endif

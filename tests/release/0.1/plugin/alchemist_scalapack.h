/* Hands a block-cyclic array to ScaLAPACK: its descriptor, and a BLACS grid.
 *
 * The server passes no BLACS context, which would mean nothing to the plugin's own copy of
 * ScaLAPACK. These functions are compiled into the plugin, and build one there:
 *
 *   int descriptor[9];
 *   ALCHEMIST_TRY(alchemist_descriptor(job, &info, descriptor));
 *   ... pin, and allocate workspace: all that can fail on one rank ...
 *   ALCHEMIST_TRY(alchemist_grid_open(job, &info, descriptor));
 *   if (info.grid_row >= 0) pdgeqrf_(..., descriptor, ...);
 *   alchemist_grid_close(descriptor);
 *
 * They are for a ScaLAPACK with 32-bit integers. Never call `Cblacs_exit`: it finalises MPI.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef ALCHEMIST_SCALAPACK_H
#define ALCHEMIST_SCALAPACK_H

#include <limits.h>

#include "alchemist.h"

#ifdef __cplusplus
extern "C" {
#endif

int Csys2blacs_handle(MPI_Comm);
void Cfree_blacs_system_handle(int);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
void Cblacs_gridexit(int context);

/* Where a descriptor holds its context. Copy it to the descriptors of the grid's other arrays. */
#define ALCHEMIST_CONTEXT 1

/* Fills in the descriptor of an ALCHEMIST_BLOCK_CYCLIC array, all but its context. Fails if a size
 * is beyond ScaLAPACK's integers. */
static inline alchemist_status alchemist_descriptor(alchemist_job *job,
                                                    const alchemist_array_info *info,
                                                    int descriptor[9]) {
  if (info->layout != ALCHEMIST_BLOCK_CYCLIC)
    return job->fail(job, ALCHEMIST_LIBRARY_ERROR, "ScaLAPACK needs a block-cyclic array");
  if (info->rows > INT_MAX || info->columns > INT_MAX || info->row_block > INT_MAX ||
      info->column_block > INT_MAX)
    return job->fail(job, ALCHEMIST_INPUT_ERROR, "ScaLAPACK takes no size above 2147483647");
  if (info->local_rows * info->local_columns > INT_MAX)
    return job->fail(job, ALCHEMIST_MEMORY_ERROR,
                     "ScaLAPACK takes at most 2147483647 elements on one worker; add workers");
  descriptor[0] = 1; /* Dense. */
  descriptor[ALCHEMIST_CONTEXT] = -1;
  descriptor[2] = (int)info->rows;
  descriptor[3] = (int)info->columns;
  descriptor[4] = (int)info->row_block;
  descriptor[5] = (int)info->column_block;
  descriptor[6] = descriptor[7] = 0; /* The first block's place in the grid. */
  descriptor[8] = info->local_rows > 0 ? (int)info->local_rows : 1;
  return ALCHEMIST_OK;
}

/* Collective. Makes the grid of the array that `alchemist_descriptor` has described, and puts its
 * context in the descriptor. Beyond the grid that is -1, and the rank must not call ScaLAPACK. */
static inline alchemist_status alchemist_grid_open(alchemist_job *job,
                                                   const alchemist_array_info *info,
                                                   int descriptor[9]) {
  ALCHEMIST_TRY(job->agree(job, ALCHEMIST_OK));
  int handle = Csys2blacs_handle(MPI_Comm_f2c(job->comm));
  int *context = &descriptor[ALCHEMIST_CONTEXT];
  *context = handle;
  Cblacs_gridinit(context, "Row", (int)info->grid_rows, (int)info->grid_columns);
  Cfree_blacs_system_handle(handle);
  return ALCHEMIST_OK;
}

/* Collective. Frees the grid. The server cannot, so do this before every return. */
static inline void alchemist_grid_close(int descriptor[9]) {
  if (descriptor[ALCHEMIST_CONTEXT] >= 0) Cblacs_gridexit(descriptor[ALCHEMIST_CONTEXT]);
  descriptor[ALCHEMIST_CONTEXT] = -1;
}

#ifdef __cplusplus
}
#endif

#endif

/* SPDX-License-Identifier: MIT */
/* Which kernels the library has launched. Only the fake driver tells. */
#ifndef GPU_LAUNCHES_H
#define GPU_LAUNCHES_H

void forget_launches(void);
/*
 * The names of those since then, with spaces between them and without their prefix, must be as
 * @format gives. Then forgets them. On a real GPU it checks nothing.
 */
__attribute__((format(printf, 1, 2))) void check_launches(const char *format, ...);

#endif

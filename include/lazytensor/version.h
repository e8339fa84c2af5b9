/* SPDX-License-Identifier: MIT */
/* The version of these headers. lt_version() gives that of the library in use. */
#ifndef LAZYTENSOR_VERSION_H
#define LAZYTENSOR_VERSION_H

#define LT_VERSION_MAJOR 0
#define LT_VERSION_MINOR 1
#define LT_VERSION_PATCH 0

/** Whether these headers are of that version or a later one. It works in an #if. */
#define LT_VERSION_AT_LEAST(major, minor, patch)                                   \
	((LT_VERSION_MAJOR * 1000 + LT_VERSION_MINOR) * 1000 + LT_VERSION_PATCH >= \
	 (1000 * (major) + (minor)) * 1000 + (patch))

#endif

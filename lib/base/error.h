/* SPDX-License-Identifier: MIT */
/* Filling in a struct lt_error, which may be NULL throughout. */
#ifndef LT_BASE_ERROR_H
#define LT_BASE_ERROR_H

#include <errno.h>
#include <inttypes.h>
#include <lazytensor/base.h>

#define LT_PRINTF(fmt) __attribute__((cold, format(printf, fmt, (fmt) + 1)))

/*
 * The message is escaped, loses the secrets of any URLs, and loses its middle if it is too long. It
 * may quote err->message.
 */
LT_PRINTF(3) void lt_error_set(struct lt_error *err, int code, const char *fmt, ...);

/* These evaluate to the code. They are macros so that the compiler sees that. */
#define lt_fail(err, code, ...)                        \
	({                                             \
		int code_ = (code);                    \
		lt_error_set(err, code_, __VA_ARGS__); \
		code_;                                 \
	})

/* Adds the system's wording of the code. */
#define lt_fail_sys(err, code, fmt, ...)                                               \
	({                                                                             \
		int sys_ = (code);                                                     \
		lt_error_set(err, sys_, fmt ": %s", ##__VA_ARGS__, lt_strerror(sys_)); \
		sys_;                                                                  \
	})

/* Puts context, such as the file's name, before a message that a callee has set. */
#define lt_fail_in(err, code, fmt, ...) \
	lt_fail(err, code, fmt ": %s", ##__VA_ARGS__, (err) ? (err)->message : "")

#define lt_fail_nomem(err) lt_fail(err, -ENOMEM, "out of memory")
#define lt_fail_nomem_in(err, name) lt_fail(err, -ENOMEM, "%s: out of memory", name)
#define lt_fail_reserved(err) lt_fail(err, -EINVAL, "a reserved field is not 0")

const char *lt_strerror(int code);

/*
 * Whether an error comes from the machine's state and not from the file's content. Such an error is
 * reported, and is never a reason to skip the file or to try another format.
 */
static inline bool lt_is_transient(int code)
{
	return code == -ENOMEM || code == -EMFILE || code == -ENFILE || code == -EIO;
}

/* errno as a return value. Never 0, and never -EAGAIN, which in our API means a timeout. */
static inline int lt_errno(void)
{
	int code = errno == EAGAIN ? -EBUSY : -errno;

	return code < 0 ? code : -EIO;
}

#endif

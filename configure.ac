# SPDX-License-Identifier: MIT
AC_PREREQ([2.69])
AC_INIT([liblazytensor], [0.1.0])
AC_CONFIG_SRCDIR([lib/lazytensor.map])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_PROG_LN_S
AM_PROG_AR
LT_INIT
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_CHECK_SIZEOF([void *])
AS_IF([test "$ac_cv_sizeof_void_p" != 8], [AC_MSG_ERROR([a 64-bit system is needed])])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([erf], [m])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

requires="libisal libzstd >= 1.4.4 jansson >= 2.14"
PKG_CHECK_MODULES([DEPS], [$requires])
# Only its header is needed: the code is compiled in, for each instruction set.
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8])

# The kernel decides at run time whether it has these, so a build on old headers loses nothing.
AC_CHECK_DECL([MADV_PAGEOUT], [], [AC_DEFINE([MADV_PAGEOUT], [21], [Linux 5.4])],
	[#include <sys/mman.h>])
AC_CHECK_DECL([MADV_POPULATE_READ], [],
	[AC_DEFINE([MADV_POPULATE_READ], [22], [Linux 5.14])
	 AC_DEFINE([MADV_POPULATE_WRITE], [23], [Linux 5.14])], [#include <sys/mman.h>])

AC_ARG_WITH([liburing],
	[AS_HELP_STRING([--without-liburing], [leave the io_uring engine out @<:@default: use it if found@:>@])])
have_uring=no
AS_IF([test "$with_liburing" != no],
	[PKG_CHECK_MODULES([URING], [liburing >= 2.2], [have_uring=yes], [:])])
AS_IF([test "$have_uring" = yes],
	[AC_DEFINE([HAVE_LIBURING], [1], [The io_uring engine is built])
	 requires="$requires liburing"],
	[test "$with_liburing" = yes], [AC_MSG_ERROR([liburing 2.2 or later was not found])])
AM_CONDITIONAL([URING], [test "$have_uring" = yes])

# Only headers and nvcc are needed: the driver, cuBLAS and NCCL are loaded at run time.
AC_ARG_WITH([cuda],
	[AS_HELP_STRING([--with-cuda@<:@=DIR@:>@], [the CUDA Toolkit @<:@default: $CUDA_HOME, /usr/local/cuda or /usr@:>@])])
AS_CASE([$with_cuda],
	[no], [cuda_roots=],
	[yes|""], [cuda_roots="$CUDA_HOME /usr/local/cuda /opt/cuda /usr"],
	[cuda_roots=$with_cuda])
AC_MSG_CHECKING([for cuda.h])
cuda_root=no
for root in $cuda_roots; do
	AS_IF([test -f "$root/include/cuda.h"], [cuda_root=$root; break])
done
AC_MSG_RESULT([$cuda_root])
AS_CASE([$cuda_root],
	[no], [AS_IF([test -n "$with_cuda" && test "$with_cuda" != no],
		[AC_MSG_ERROR([the CUDA Toolkit's cuda.h was not found])])],
	[/usr], [],
	[CUDA_CFLAGS="-isystem $cuda_root/include"])
AC_SUBST([CUDA_CFLAGS])
AM_CONDITIONAL([CUDA], [test "$cuda_root" != no])

AC_ARG_VAR([NVCC], [the CUDA compiler, or "no" to build without GPU kernels])
AC_ARG_VAR([NVCCFLAGS], [the GPUs to build kernels for @<:@default: code for 7.5, 8.x, 9.0, 10.x and 12.x where nvcc has them, and PTX@:>@])
have_cublas=no have_nccl=no
AS_IF([test "$cuda_root" = no], [NVCC=no], [
	AS_IF([test -z "$NVCC"], [AC_PATH_PROG([NVCC], [nvcc], [no], [$cuda_root/bin])])
	AS_IF([test -f "$cuda_root/include/cublas_v2.h"], [have_cublas=yes])
	AS_IF([test -f "$cuda_root/include/nccl.h" || test -f /usr/include/nccl.h], [have_nccl=yes])])
# The kernels use nothing newer than 9.0, so later GPUs are assembled from its PTX, which also ships.
AS_IF([test "$NVCC" != no && test -z "${NVCCFLAGS+set}"], [
	AC_MSG_CHECKING([which GPUs nvcc builds for])
	nvcc_codes=$($NVCC --list-gpu-code 2>&AS_MESSAGE_LOG_FD)
	gpus= ptx=
	for gpu in 75 80 90 100 120; do
		echo "$nvcc_codes" | grep -qx "sm_$gpu" || continue
		test "$gpu" -gt 90 || ptx=compute_$gpu
		gpus="${gpus:+$gpus }sm_$gpu"
		NVCCFLAGS="$NVCCFLAGS -gencode arch=$ptx,code=sm_$gpu"
	done
	AC_MSG_RESULT([$gpus])
	AS_IF([test -z "$ptx"],
		[AC_MSG_ERROR([$NVCC lists no GPU from 7.5 to 9.0; set NVCCFLAGS, or NVCC=no])])
	NVCCFLAGS="$NVCCFLAGS -gencode arch=$ptx,code=$ptx --threads 0 -Xfatbin -compress-all"
	AS_IF([$NVCC --help | grep -q -e --compress-mode], [NVCCFLAGS="$NVCCFLAGS --compress-mode=size"])])
AS_IF([test "$have_nccl" = yes], [AC_DEFINE([HAVE_NCCL], [1], [NCCL can be called])])
AS_IF([test "$NVCC" != no], [AC_DEFINE([HAVE_NVCC], [1], [GPU kernels are built])])
AS_IF([test "$have_cublas" = yes], [
	AC_DEFINE([HAVE_CUBLAS], [1], [cuBLAS can be called])
	AC_SUBST([CUBLAS_MAJOR], [$(sed -n 's/^#define CUBLAS_VER_MAJOR //p' "$cuda_root/include/cublas_api.h")])])
AM_CONDITIONAL([HAVE_NVCC], [test "$NVCC" != no])
AM_CONDITIONAL([CUBLAS], [test "$have_cublas" = yes])
AM_CONDITIONAL([NCCL], [test "$have_nccl" = yes])

PKG_CHECK_MODULES([CHECK], [check >= 0.15 zlib], [have_check=yes], [have_check=no])
AM_CONDITIONAL([CHECK], [test "$have_check" = yes])

# Old gcc finds fields missing in nested designated initialisers, where zero is what is meant.
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if !defined(__clang__) && __GNUC__ < 11
#error
#endif
int unused;]])], [], [AC_SUBST([OLD_GCC_CFLAGS], [-Wno-missing-field-initializers])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_SUBST([REQUIRES], [$requires])
AC_CONFIG_FILES([Makefile lib/lazytensor.pc])
AC_OUTPUT

AS_IF([test "$cuda_root" = no], [cuda_summary=no], [cuda_summary="yes, with cuda.h from $cuda_root"])
AC_MSG_RESULT([
$PACKAGE_STRING
  prefix:           $prefix
  shared, static:   $enable_shared, $enable_static
  io_uring engine:  $have_uring
  thread engine:    yes
  CUDA:             $cuda_summary
  GPU kernels:      $NVCC
  cuBLAS:           $have_cublas
  NCCL:             $have_nccl
  C tests (check):  $have_check
])

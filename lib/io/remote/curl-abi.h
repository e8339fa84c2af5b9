/* SPDX-License-Identifier: MIT */
/*
 * The numbers and layouts that we use of libcurl.so.4, which never changes them. So a build needs
 * no headers, and can use any libcurl that it meets at run time. tests/schemes/test-curl-abi.c
 * holds them against the real ones.
 */
#ifndef LT_IO_REMOTE_CURL_ABI_H
#define LT_IO_REMOTE_CURL_ABI_H

#define LT_CURL_CONSTANTS(X)                     \
	X(CURLE_ABORTED_BY_CALLBACK, 42)         \
	X(CURLE_BAD_FUNCTION_ARGUMENT, 43)       \
	X(CURLE_COULDNT_CONNECT, 7)              \
	X(CURLE_COULDNT_RESOLVE_HOST, 6)         \
	X(CURLE_COULDNT_RESOLVE_PROXY, 5)        \
	X(CURLE_NOT_BUILT_IN, 4)                 \
	X(CURLE_OUT_OF_MEMORY, 27)               \
	X(CURLE_PEER_FAILED_VERIFICATION, 60)    \
	X(CURLE_SSL_CACERT_BADFILE, 77)          \
	X(CURLE_SSL_CONNECT_ERROR, 35)           \
	X(CURLE_UNSUPPORTED_PROTOCOL, 1)         \
	X(CURLE_URL_MALFORMAT, 3)                \
	X(CURLE_WRITE_ERROR, 23)                 \
	X(CURLINFO_PRIVATE, 0x100015)            \
	X(CURLINFO_RESPONSE_CODE, 0x200002)      \
	X(CURLMOPT_MAXCONNECTS, 6)               \
	X(CURLMOPT_SOCKETDATA, 10002)            \
	X(CURLMOPT_SOCKETFUNCTION, 20001)        \
	X(CURLMOPT_TIMERDATA, 10005)             \
	X(CURLMOPT_TIMERFUNCTION, 20004)         \
	X(CURLOPT_ACCEPT_ENCODING, 10102)        \
	X(CURLOPT_AWS_SIGV4, 10305)              \
	X(CURLOPT_BUFFERSIZE, 98)                \
	X(CURLOPT_CAINFO, 10065)                 \
	X(CURLOPT_CAPATH, 10097)                 \
	X(CURLOPT_CUSTOMREQUEST, 10036)          \
	X(CURLOPT_ERRORBUFFER, 10010)            \
	X(CURLOPT_EXPECT_100_TIMEOUT_MS, 227)    \
	X(CURLOPT_HEADERDATA, 10029)             \
	X(CURLOPT_HEADERFUNCTION, 20079)         \
	X(CURLOPT_HTTPHEADER, 10023)             \
	X(CURLOPT_HTTP_CONTENT_DECODING, 158)    \
	X(CURLOPT_HTTP_VERSION, 84)              \
	X(CURLOPT_INFILESIZE_LARGE, 30115)       \
	X(CURLOPT_NOBODY, 44)                    \
	X(CURLOPT_NOSIGNAL, 99)                  \
	X(CURLOPT_OPENSOCKETFUNCTION, 20163)     \
	X(CURLOPT_PASSWORD, 10174)               \
	X(CURLOPT_PRIVATE, 10103)                \
	X(CURLOPT_PROXY_CAINFO, 10246)           \
	X(CURLOPT_QUICK_EXIT, 322)               \
	X(CURLOPT_RANGE, 10007)                  \
	X(CURLOPT_READDATA, 10009)               \
	X(CURLOPT_READFUNCTION, 20012)           \
	X(CURLOPT_SEEKDATA, 10168)               \
	X(CURLOPT_SEEKFUNCTION, 20167)           \
	X(CURLOPT_SUPPRESS_CONNECT_HEADERS, 265) \
	X(CURLOPT_TCP_KEEPALIVE, 213)            \
	X(CURLOPT_UPLOAD, 46)                    \
	X(CURLOPT_UPLOAD_BUFFERSIZE, 280)        \
	X(CURLOPT_URL, 10002)                    \
	X(CURLOPT_USERAGENT, 10018)              \
	X(CURLOPT_USERNAME, 10173)               \
	X(CURLOPT_WRITEDATA, 10001)              \
	X(CURLOPT_WRITEFUNCTION, 20011)          \
	X(CURLVERSION_SEVENTH, 6)                \
	X(CURL_CSELECT_IN, 1)                    \
	X(CURL_CSELECT_OUT, 2)                   \
	X(CURL_ERROR_SIZE, 256)                  \
	X(CURL_GLOBAL_DEFAULT, 3)                \
	X(CURL_HTTP_VERSION_1_1, 2)              \
	X(CURL_POLL_IN, 1)                       \
	X(CURL_POLL_OUT, 2)                      \
	X(CURL_POLL_REMOVE, 4)                   \
	X(CURL_SEEKFUNC_OK, 0)                   \
	X(CURL_SOCKET_TIMEOUT, -1)

/* The start of curl_version_info_data. */
struct lt_curl_version {
	int age;
	const char *version;
	unsigned int version_num;
	const void *unused[16];
	const char *cainfo, *capath; /* from the age CURLVERSION_SEVENTH */
};

/* CURLMsg */
struct lt_curl_message {
	int msg;
	void *easy_handle;
	union {
		int result;
	} data;
};

/* The start of struct curl_sockaddr. */
struct lt_curl_address {
	int family, socktype, protocol;
};

#endif

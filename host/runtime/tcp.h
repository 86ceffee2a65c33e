// The listening TCP or Unix sockets. The first gateway accepts from them for all the gateways.
#pragma once

#include "runtime/connection.h"

// Null, with `error` set, on failure.
struct kw_tcp *kw_tcp_open(struct kw_gateway *gateway, struct kw_error *error);
// Listens on the option unix-socket, if it is set. It is apart from kw_tcp_open so that the file
// belongs to the user that the server becomes, who must remove it.
bool kw_tcp_open_unix(struct kw_tcp *tcp, struct kw_error *error);
void kw_tcp_close(struct kw_tcp *tcp);
// False if no socket had a client waiting.
bool kw_tcp_accept(struct kw_tcp *tcp);
// Takes the clients that are waiting, and has Linux refuse any more.
void kw_tcp_stop_listening(struct kw_tcp *tcp);
// Any thread may ask.
bool kw_tcp_is_listening(const struct kw_tcp *tcp);

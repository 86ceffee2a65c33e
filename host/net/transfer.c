#include "net/transfer.h"

#include <errno.h>

void kw_transfer_alone(struct kw_transfer *transfer) {
    void *data = transfer->message.msg_iov->iov_base;
    ssize_t size;
    if (!transfer->sends)
        size = recv(transfer->descriptor, data, transfer->size, KW_RECEIVE_FLAGS);
    else if (transfer->message.msg_iovlen == 1)
        size = send(transfer->descriptor, data, transfer->size, KW_SEND_FLAGS);
    else
        size = sendmsg(transfer->descriptor, &transfer->message, KW_SEND_FLAGS);
    transfer->result = size < 0 ? -errno : size;
}

"""The part of Caffe's `caffe.proto` that a feed-forward model needs. The protobuf library passes over the rest."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from torch7rs._extras import needing

with needing("caffe", "reading a Caffe model", "protobuf"):
    from google.protobuf import descriptor_pb2, message, message_factory

# Each field is `name:type=number`, then its default in brackets. A star marks a repeated one. The packed numbers of a
# blob are read as bytes, which is the same on the wire and spares a Python object for each.
_MESSAGES = {
    "Net": "layers:OldLayer*=2 layer:Layer*=100",
    "OldLayer": "bottom:string*=2 top:string*=3 name:string=4 type:int32=5 blobs:Blob*=6 convolution:Convolution=10 "
    "dropout:Dropout=12 lrn:LRN=18 pooling:Pooling=19 relu:ReLU=30",
    "Layer": "name:string=1 type:string=2 bottom:string*=3 top:string*=4 blobs:Blob*=7 convolution:Convolution=106 "
    "dropout:Dropout=108 product:InnerProduct=117 lrn:LRN=118 pooling:Pooling=121 relu:ReLU=123 "
    "softmax:Softmax=125",
    "Blob": "num:int32=1 channels:int32=2 height:int32=3 width:int32=4 floats:bytes*=5 shape:Shape=7 doubles:bytes*=8",
    "Shape": "dim:int64*=1",
    "Convolution": "pad:uint32*=3 group:uint32=5[1] stride:uint32*=6 pad_h:uint32=9 pad_w:uint32=10 "
    "stride_h:uint32=13 stride_w:uint32=14 dilation:uint32*=18",
    "Pooling": "pool:int32=1 kernel:uint32*=2 stride:uint32*=3 pad:uint32*=4 kernel_h:uint32=5 kernel_w:uint32=6 "
    "stride_h:uint32=7 stride_w:uint32=8 pad_h:uint32=9 pad_w:uint32=10 is_global:bool=12 rounds_down:bool=13",
    "InnerProduct": "axis:int32=5[1] is_transposed:bool=6",
    "Softmax": "axis:int32=2[1]",
    "LRN": "size:uint32=1[5] alpha:float=2[1] beta:float=3[0.75] is_within_channel:bool=4 k:float=5[1]",
    "Dropout": "ratio:float=1[0.5]",
    "ReLU": "negative_slope:float=1",
}


def _net_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="caffe.proto", package="caffe")
    for name, fields in _MESSAGES.items():
        described = file.message_type.add(name=name)
        for text in fields.split():
            field_name, kind, number, *default = text.translate(str.maketrans(":=[]", "    ", "*")).split()
            field = described.field.add(name=field_name, number=int(number), default_value=next(iter(default), None))
            field.label = field.LABEL_REPEATED if "*" in text else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".caffe.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])["caffe.Net"]


_Net = _net_class()


def read_layers(path: str) -> Any:
    """The layers of a `.caffemodel`, in either form."""
    try:
        net = _Net.FromString(Path(path).read_bytes())
    except message.DecodeError:
        raise ValueError(f"{path} is not a Caffe model, or is cut short") from None
    if not (net.layers or net.layer):
        raise ValueError(f"{path} is not a Caffe model: it has no layers")
    return net.layers or net.layer

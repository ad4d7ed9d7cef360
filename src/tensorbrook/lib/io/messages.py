"""The classes of the messages that examples and summaries are made of. Importing this imports protobuf."""

from typing import Any

from tensorbrook.lib.schema import message_class


def _exported(name: str) -> Any:
    message = message_class(name)
    message.__module__ = __name__  # where pickle looks for it
    return message


BytesList = _exported("BytesList")
FloatList = _exported("FloatList")
Int64List = _exported("Int64List")
Feature = _exported("Feature")
Features = _exported("Features")
FeatureList = _exported("FeatureList")
FeatureLists = _exported("FeatureLists")
Example = _exported("Example")
SequenceExample = _exported("SequenceExample")
Event = _exported("Event")
HistogramProto = _exported("HistogramProto")
Summary = _exported("Summary")
SummaryMetadata = _exported("SummaryMetadata")

"""ONNX, VNN-LIB and VNN-COMP files in; networks and properties out."""

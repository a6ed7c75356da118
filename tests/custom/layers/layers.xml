<?xml version="1.0" encoding="UTF-8"?>
<!-- Several layers side by side, with no root element, as OpenVINO has them. -->
<CustomLayer name="LeakyReLU" type="SimpleGPU" version="1">
  <Kernel entry="leaky_relu">
    <Source filename="offsets.cl"/>
    <Source filename="layers.cl"/>
    <Define name="WITH_LEAKY_RELU"/>
    <Define name="SLOPE" type="float" param="negative_slope" default="0.25f"/>
  </Kernel>
  <Buffers>
    <Tensor arg-index="0" type="input" port-index="0" format="BYXF"/>
    <Tensor arg-index="1" type="output" port-index="0" format="YXFB"/>
  </Buffers>
  <CompilerOptions options="-cl-mad-enable"/>
  <CompilerOptions options="-only-the-first-counts"/>
  <WorkSizes global="X,Y,B*F"/>
</CustomLayer>
<CustomLayer name="ChannelRange" type="SimpleGPU" version="1">
  <Kernel entry="channel_range">
    <Source filename="offsets.cl"/>
    <Source filename="layers.cl"/>
    <Define name="WITH_CHANNEL_RANGE"/>
    <Define name="GROUP 4"/>
    <Define name="GAINS" type="float[]" param="gains" default="1,1"/>
  </Kernel>
  <Buffers>
    <Tensor arg-index="3" type="input" port-index="0" format="ANY"/>
    <Tensor arg-index="0" type="output" port-index="1" format="BFYX"/>
    <Tensor arg-index="1" type="output" port-index="0" format="BFYX"/>
    <Tensor arg-index="4" type="internal" port-index="0" size="INPUT0_DIMS[0]*F*Y*X"/>
    <Data arg-index="2" name="bias"/>
  </Buffers>
  <WorkSizes dim="input,0" global="(b*f + 3) / 4 * 4" local="4"/>
</CustomLayer>

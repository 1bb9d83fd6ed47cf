// Draws a list of solids with WebGL 2: first their shadows, as the sun sees them, and then the picture.

import { colour } from "./theme.js";
import { radiusOf } from "./view3d_geometry.js";
import { ORIGIN, add, distance, dot, scaled, subtract } from "./view3d_math.js";
import { COLOUR_SHADER, DEPTH_SHADER, VERTEX_SHADER } from "./view3d_shaders.js";

// The place of `copy` among the vertex shader's inputs.
const COPY = 2;

/** A colour of the style sheet, as red, green and blue from 0 to 1. */
export const rgb = (name) => colour(name).match(/\w\w/g).map((digits) => parseInt(digits, 16) / 255);

/** Something to draw. A geometry with no `corners` is lines, each between two of its `positions`. */
export const solid = (geometry, properties) => ({
  geometry,
  ...ORIGIN,
  scale: [1, 1, 1],
  copies: null, // Offsets in its own frame, at each of which it is drawn. Its geometry is then for copies alone.
  colour: [0, 0, 0],
  opacity: 1,
  gloss: 0, // The higher, the smaller and brighter is its highlight.
  glow: 0,
  isLit: true,
  isTiled: false,
  isOnTop: false,
  castsShadow: false,
  ...properties,
});

/** The matrix from the world to a view's clip space, by rows. */
function matrixOf({ eye, axes, zoom, near, far, hasPerspective }) {
  const [x, y, depth] = axes.map((axis) => [...axis, -dot(axis, eye)]);
  const one = [0, 0, 0, 1];
  const z = hasPerspective ? add(scaled(depth, far + near), one, -2 * far * near) : add(scaled(depth, 2), one, -far - near);
  return [scaled(x, zoom[0]), scaled(y, zoom[1]), scaled(z, 1 / (far - near)), hasPerspective ? depth : one].flat();
}

function mayBeSeen(solid, { eye, axes, zoom, hasPerspective }) {
  if (solid.copies || !solid.geometry.corners) return true;
  const [x, y, depth] = axes.map((axis) => dot(axis, subtract(solid.position, eye)));
  const radius = radiusOf(solid);
  return [x, y].every((across, axis) => zoom[axis] * (Math.abs(across) - radius) < (hasPerspective ? depth + radius : 1));
}

/** Returns a function that makes the program current, and sets those uniforms that an object has. */
function link(gl, fragmentShader) {
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, fragmentShader]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS) && !gl.isContextLost()) throw new Error(gl.getProgramInfoLog(program));
  const setters = {
    [gl.BOOL]: (place, value) => gl.uniform1i(place, value),
    [gl.FLOAT]: (place, value) => gl.uniform1f(place, value),
    [gl.FLOAT_VEC2]: (place, value) => gl.uniform2fv(place, value),
    [gl.FLOAT_VEC3]: (place, value) => gl.uniform3fv(place, value),
    [gl.FLOAT_VEC4]: (place, value) => gl.uniform4fv(place, value),
    [gl.FLOAT_MAT4]: (place, value) => gl.uniformMatrix4fv(place, true, value),
  };
  const uniforms = Array.from({ length: gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS) }, (_, index) => {
    const { name, type } = gl.getActiveUniform(program, index);
    return { name: name.replace("[0]", ""), place: gl.getUniformLocation(program, name), set: setters[type] };
  });
  return (values) => {
    gl.useProgram(program);
    for (const { name, place, set } of uniforms) if (name in values) set(place, values[name]);
  };
}

/** A context that has been lost and restored needs a new Renderer. */
export class Renderer {
  uploads = new Map();

  constructor(gl) {
    this.gl = gl;
    const device = gl.getParameter(gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
    this.isSoftware = /swiftshader|llvmpipe|software|basic render/i.test(device);
    this.setForDepth = link(gl, DEPTH_SHADER);
    this.setForColour = link(gl, COLOUR_SHADER);
    this.#makeShadowMap(this.isSoftware ? 1024 : 2048);
    gl.enable(gl.CULL_FACE);
    gl.enable(gl.DEPTH_TEST);
    gl.blendFuncSeparate(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA, gl.ZERO, gl.ONE);
  }

  #makeShadowMap(pixels) {
    const { gl } = this;
    const texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texStorage2D(gl.TEXTURE_2D, 1, gl.DEPTH_COMPONENT24, pixels, pixels);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
    this.shadowMap = { pixels, framebuffer: gl.createFramebuffer() };
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.shadowMap.framebuffer);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.TEXTURE_2D, texture, 0);
  }

  clear() {
    this.gl.clearColor(...rgb("horizon"), 1);
    this.gl.clear(this.gl.COLOR_BUFFER_BIT | this.gl.DEPTH_BUFFER_BIT);
  }

  /** `sun` is a view. `haze` is the depths at which it starts and hides all. `tile` is a width. */
  draw(solids, view, { sun, haze, tile }) {
    const { gl } = this;
    this.#drawShadows(solids.filter((solid) => solid.castsShadow && mayBeSeen(solid, sun)), sun);
    this.#drawInto(null, gl.drawingBufferWidth, gl.drawingBufferHeight, gl.BACK);
    this.setForColour({
      view: matrixOf(view),
      eye: view.eye,
      sunView: matrixOf(sun),
      towardsSun: scaled(sun.axes[2], -1),
      shadowOffset: 5 / (sun.zoom[0] * this.shadowMap.pixels),
      horizon: rgb("horizon"),
      haze,
      tile,
      tileColours: ["tile", "other-tile", "tile-edge"].flatMap(rgb),
    });
    this.#drawColours(solids.filter((solid) => mayBeSeen(solid, view)), view.eye);
    this.#keepOnly(new Set(solids.map(({ geometry }) => geometry)));
  }

  #drawInto(framebuffer, width, height, hiddenFaces) {
    const { gl } = this;
    gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
    gl.viewport(0, 0, width, height);
    gl.cullFace(hiddenFaces);
    this.clear();
  }

  /** Only the faces that are turned from the sun are drawn, so a lit face is never in its own shadow. */
  #drawShadows(solids, sun) {
    const { framebuffer, pixels } = this.shadowMap;
    this.#drawInto(framebuffer, pixels, pixels, this.gl.FRONT);
    this.setForDepth({ view: matrixOf(sun) });
    for (const solid of solids) this.#drawOne(solid, this.setForDepth);
  }

  /** What can be seen through comes after what is behind it. */
  #drawColours(solids, eye) {
    const { gl } = this;
    const isOpaque = ({ opacity, isOnTop }) => opacity === 1 && !isOnTop;
    for (const solid of solids.filter(isOpaque)) this.#drawOne(solid, this.setForColour);
    const rest = solids.filter((solid) => !isOpaque(solid));
    rest.sort((a, b) => a.isOnTop - b.isOnTop || distance(b.position, eye) - distance(a.position, eye));
    gl.enable(gl.BLEND);
    gl.depthMask(false);
    for (const solid of rest) {
      gl.depthFunc(solid.isOnTop ? gl.ALWAYS : gl.LEQUAL);
      this.#drawOne(solid, this.setForColour);
    }
    gl.disable(gl.BLEND);
    gl.depthMask(true);
    gl.depthFunc(gl.LEQUAL);
  }

  #drawOne(solid, setUniforms) {
    const { gl } = this;
    const { geometry, copies } = solid;
    if (!this.uploads.has(geometry)) this.uploads.set(geometry, this.#upload(geometry));
    const { vertexArray, buffers } = this.uploads.get(geometry);
    gl.bindVertexArray(vertexArray);
    setUniforms(solid);
    if (copies) {
      gl.bindBuffer(gl.ARRAY_BUFFER, buffers[COPY]);
      gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(copies.flat()), gl.STREAM_DRAW);
    }
    if (geometry.corners) gl.drawElementsInstanced(gl.TRIANGLES, geometry.corners.length, gl.UNSIGNED_INT, 0, copies?.length ?? 1);
    else gl.drawArrays(gl.LINES, 0, geometry.positions.length / 3);
  }

  #upload({ positions, normals = positions, corners = new Uint32Array() }) {
    const { gl } = this;
    const vertexArray = gl.createVertexArray();
    gl.bindVertexArray(vertexArray);
    const fill = (kind, numbers) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(kind, buffer);
      gl.bufferData(kind, numbers, gl.STATIC_DRAW);
      return buffer;
    };
    // In the order of the vertex shader's inputs.
    const buffers = [positions, normals, new Float32Array(3)].map((numbers, location) => {
      const buffer = fill(gl.ARRAY_BUFFER, numbers);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, 3, gl.FLOAT, false, 0, 0);
      return buffer;
    });
    gl.vertexAttribDivisor(COPY, 1);
    return { vertexArray, buffers: [...buffers, fill(gl.ELEMENT_ARRAY_BUFFER, corners)] };
  }

  #keepOnly(geometries) {
    for (const [geometry, { vertexArray, buffers }] of this.uploads) {
      if (geometries.has(geometry)) continue;
      this.gl.deleteVertexArray(vertexArray);
      for (const buffer of buffers) this.gl.deleteBuffer(buffer);
      this.uploads.delete(geometry);
    }
  }
}

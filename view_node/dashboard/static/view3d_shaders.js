// The programs that WebGL runs for each vertex and each pixel. Colours come and go as sRGB.

export const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 vertex;
layout(location = 1) in vec3 vertexNormal;
layout(location = 2) in vec3 copy;
uniform vec3 position, scale;
uniform vec4 quaternion;
uniform mat4 view, sunView;
uniform float shadowOffset;
out vec3 point, normal, fromSun;
out float depth;

vec3 rotate(vec3 vector) {
  return vector + 2.0 * cross(quaternion.yzw, cross(quaternion.yzw, vector) + quaternion.x * vector);
}

void main() {
  point = position + rotate(scale * vertex + copy);
  normal = normalize(rotate(vertexNormal / scale));
  // Just off the surface, so that a face does not shade itself.
  fromSun = (sunView * vec4(point + shadowOffset * normal, 1.0)).xyz;
  gl_Position = view * vec4(point, 1.0);
  depth = gl_Position.w;
}`;

export const DEPTH_SHADER = `#version 300 es
void main() {}`;

export const COLOUR_SHADER = `#version 300 es
precision highp float;
uniform highp sampler2DShadow shadows;
uniform vec3 colour, eye, towardsSun, horizon, tileColours[3];
uniform vec2 haze;
uniform float opacity, gloss, glow, tile;
uniform bool isLit, isTiled;
in vec3 point, normal, fromSun;
in float depth;
out vec4 pixel;

const float GAMMA = 2.2;
const float SEAM = 1.0 / 128.0;
const vec3 SKY = vec3(0.43), GROUND = vec3(0.115, 0.13, 0.155);
const vec3 SUN = vec3(0.59, 0.565, 0.525), RIM = vec3(0.23, 0.26, 0.32);
const vec3 TOWARDS_RIM = normalize(vec3(1.0, 0.5, 0.25));

// A chequer with seams, blurred by the width of a pixel so that it does not flicker far away.
vec3 tiles(vec2 place, vec2 blur) {
  vec2 toSeam = abs(mod(place + 0.5, 2.0) - 1.0) - 0.5;
  vec2 side = clamp(2.0 * toSeam / blur, -1.0, 1.0);
  vec2 width = max(blur, SEAM);
  vec2 seam = clamp((0.5 * width - abs(toSeam)) / blur + 0.5, 0.0, 1.0) * SEAM / width;
  return mix(mix(tileColours[1], tileColours[0], 0.5 + 0.5 * side.x * side.y), tileColours[2], max(seam.x, seam.y));
}

// The share of the sun that reaches this point. Shadows fade out at the edge of their map.
float sunshine() {
  float edge = max(abs(fromSun.x), abs(fromSun.y));
  if (edge > 1.0 || fromSun.z > 1.0) return 1.0;
  vec2 texel = 1.0 / vec2(textureSize(shadows, 0));
  float sum = 0.0;
  for (int x = -1; x <= 1; x++) {
    for (int y = -1; y <= 1; y++) sum += textureLod(shadows, 0.5 + 0.5 * fromSun + vec3(1.4 * vec2(x, y) * texel, -2e-4), 0.0);
  }
  return mix(sum / 9.0, 1.0, smoothstep(0.85, 1.0, edge));
}

// Lambert's diffuse light, and Blinn's highlight.
vec3 reflected(vec3 paint, vec3 facing, vec3 towardsLight) {
  float alignment = max(dot(facing, normalize(towardsLight + normalize(eye - point))), 1e-4);
  return max(dot(facing, towardsLight), 0.0) * (paint + 0.007 * gloss * pow(alignment, gloss));
}

void main() {
  vec2 blur = fwidth(point.xy / tile) + 1e-5;
  vec3 shown = isTiled ? tiles(point.xy / tile, blur) : colour;
  if (isLit) {
    vec3 paint = pow(shown, vec3(GAMMA)), facing = normalize(normal);
    vec3 light = paint * (glow + mix(GROUND, SKY, 0.5 + 0.5 * facing.z));
    light += SUN * sunshine() * reflected(paint, facing, towardsSun) + RIM * reflected(paint, facing, TOWARDS_RIM);
    shown = pow(light, vec3(1.0 / GAMMA));
  }
  pixel = vec4(mix(shown, horizon, smoothstep(haze.x, haze.y, depth)), opacity);
}`;

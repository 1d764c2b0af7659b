"""The Sun and the four outer planets, integrated by leapfrog.

Leapfrog is symplectic: the error in the energy swings, but does not grow.
Writes orbits.png and energy.csv.
"""

import math
import struct
import zlib
from itertools import combinations
from pathlib import Path

try:
    from colab_gate import progress
except ImportError:  # Run as plain `python nbody.py`.
    progress = None

years = 20_000
step_days = 10.0

G = 4 * math.pi**2  # In astronomical units, years and solar masses.
PLANETS = [  # Mass, semi-major axis, eccentricity, longitude of perihelion, colour.
    (9.548e-4, 5.203, 0.0484, 14.7, (240, 170, 100)),  # Jupiter
    (2.859e-4, 9.537, 0.0539, 92.6, (235, 215, 140)),  # Saturn
    (4.366e-5, 19.19, 0.0473, 171.0, (140, 220, 230)),  # Uranus
    (5.151e-5, 30.07, 0.0086, 45.0, (100, 130, 250)),  # Neptune
]
SIZE, SAMPLES = 480, 2000

# Points of the plane are complex numbers. Each planet starts at its perihelion.
mass, position, velocity = [1.0], [0j], [0j]
for m, axis, e, degrees, _ in PLANETS:
    direction = math.e ** (1j * math.radians(degrees))
    mass.append(m)
    position.append(axis * (1 - e) * direction)
    velocity.append(1j * direction * math.sqrt(G * (1 + m) * (1 + e) / (axis * (1 - e))))
velocity[0] = -sum(m * v for m, v in zip(mass, velocity))
pairs = list(combinations(range(len(mass)), 2))


def energy():
    kinetic = sum(m * abs(v) ** 2 / 2 for m, v in zip(mass, velocity))
    return kinetic - sum(G * mass[i] * mass[j] / abs(position[i] - position[j]) for i, j in pairs)


def step(dt):
    position[:] = [p + v * dt / 2 for p, v in zip(position, velocity)]
    for i, j in pairs:
        gap = position[j] - position[i]
        pull = gap * (G * dt / abs(gap) ** 3)
        velocity[i] += pull * mass[j]
        velocity[j] -= pull * mass[i]
    position[:] = [p + v * dt / 2 for p, v in zip(position, velocity)]


def png(pixels):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = (b"\0" + bytes(c for x in range(SIZE) for c in pixels.get((x, y), (10, 12, 24)))
            for y in range(SIZE))  # fmt: skip
    header = b"IHDR" + struct.pack(">IIBBBBB", SIZE, SIZE, 8, 2, 0, 0, 0)
    chunks = [header, b"IDAT" + zlib.compress(b"".join(rows)), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


steps_per_sample = max(1, round(years * 365.25 / step_days / SAMPLES))
start, drifts, pixels = energy(), {}, {}
for sample in range(1, SAMPLES + 1):
    for _ in range(steps_per_sample):
        step(years / SAMPLES / steps_per_sample)
    year = years * sample / SAMPLES
    drifts[year] = energy() / start - 1
    for p, colour in zip(position, [(255, 255, 255)] + [planet[-1] for planet in PLANETS]):
        pixels[round(SIZE * (0.5 + p.real / 66)), round(SIZE * (0.5 - p.imag / 66))] = colour
    if progress:
        progress(sample, SAMPLES, message=f"year {year:,.0f}")
    if sample % (SAMPLES // 5) == 0:
        print(f"year {year:>8,.0f}: energy drift {drifts[year]:+.2e}")

Path("orbits.png").write_bytes(png(pixels))
Path("energy.csv").write_text("year,drift\n" + "".join(f"{y},{d:.3e}\n" for y, d in drifts.items()))
worst = max(map(abs, drifts.values()))
result = {"years": years, "steps": steps_per_sample * SAMPLES, "max_energy_drift": worst}
print(result)

"""Exports an awkward character: A-pose, rolled and twist bones, five spines, fingers, scale
0.01."""

import sys

import bpy
from mathutils import Vector

bones = {"root": ((0, 0, 0), (0, 20, 0), None), "pelvis": ((0, 0, 78), (0, 0, 85), "root")}
spine = ["pelvis", *(f"spine_0{n}" for n in range(1, 6)), "neck_01", "head"]
for index, name in enumerate(spine[1:], 1):
    bones[name] = ((0, 0, 78 + 9 * index), (0, 0, 87 + 9 * index), spine[index - 1])
for side, x in (("l", 1), ("r", -1)):
    arm = {
        "clavicle": (3, 0, 128),
        "upperarm": (20, 0, 127),
        "upperarm_twist_01": (29, 1, 117),
        "lowerarm": (38, 2, 107),
    }
    arm |= {
        "hand": (54, -4, 89),
        "index_01": (60, -6, 82),
        "index_02": (63, -7, 79),
        "": (66, -8, 76),
    }
    leg = {
        "thigh": (11, 0, 75),
        "calf": (13, -1, 42),
        "foot": (15, 2, 8),
        "ball": (16, -10, 2),
        "": (16, -16, 2),
    }
    for parent, chain in (("spine_05", arm), ("pelvis", leg)):
        points = [(x * a, b, c) for a, b, c in chain.values()]
        for part, head, tail in zip(chain, points, points[1:], strict=False):
            bones[f"{part}_{side}"], parent = (head, tail, parent), f"{part}_{side}"

bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.ops.object.armature_add(enter_editmode=True)
armature = bpy.context.object
edit_bones = armature.data.edit_bones
edit_bones.remove(edit_bones[0])
for index, (name, (head, tail, parent)) in enumerate(bones.items()):
    bone = edit_bones.new(name)
    bone.head, bone.tail, bone.roll, bone.parent = (
        head,
        tail,
        0.7 * index,
        edit_bones.get(parent or ""),
    )
bpy.ops.object.mode_set(mode="OBJECT")

corners = [Vector(corner) for corner in ((2, 0, 0), (-1, 2, 0), (-1, -2, 0))]
vertices = [
    point
    for head, tail, _ in bones.values()
    for point in (*(Vector(head) + c for c in corners), tail)
]
faces = [
    [4 * bone + corner for corner in face]
    for bone in range(len(bones))
    for face in ((0, 1, 3), (1, 2, 3), (2, 0, 3))
]
mesh = bpy.data.meshes.new("skin")
mesh.from_pydata(vertices, [], faces)
mesh.materials.append(bpy.data.materials.new("cloth"))
body = bpy.data.objects.new("body", mesh)
bpy.context.scene.collection.objects.link(body)
for index, name in enumerate(bones):
    body.vertex_groups.new(name=name).add(range(4 * index, 4 * index + 4), 1, "REPLACE")
body.parent = armature
body.modifiers.new("skin", "ARMATURE").object = armature
armature.scale = (0.01, 0.01, 0.01)
bpy.ops.export_scene.gltf(filepath=sys.argv[1])

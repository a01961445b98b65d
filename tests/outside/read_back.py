"""Imports files into Blender and saves what it sees, Y up: read_back.py FPS FRAMES FILE..."""

import sys

import bpy
import numpy as np

fps, frames, *paths = sys.argv[1:]
for path in paths:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.render.fps = int(fps)
    if path.endswith(".bvh"):
        bpy.ops.import_anim.bvh(filepath=path, global_scale=0.01)
    else:
        bpy.ops.import_scene.gltf(filepath=path, disable_bone_shape=True)
    armature = next(thing for thing in scene.objects if thing.type == "ARMATURE")
    joints, vertices = [], []
    for frame in range(int(frames)):
        scene.frame_set(frame + path.endswith(".bvh"))  # BVH starts at frame 1
        joints.append([armature.matrix_world @ bone.head for bone in armature.pose.bones])
        shapes = [
            o.evaluated_get(bpy.context.evaluated_depsgraph_get())
            for o in scene.objects
            if o.type == "MESH"
        ]
        if frame % 20 == 0:
            vertices.append(
                [
                    shape.matrix_world @ vertex.co
                    for shape in shapes
                    for vertex in shape.data.vertices
                ]
            )
    y_up = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
    np.savez(
        path + ".seen.npz",
        names=[bone.name for bone in armature.pose.bones],
        joints=np.array(joints) @ y_up,
        vertices=np.reshape(vertices, (len(vertices), -1, 3)) @ y_up,
        materials=len(bpy.data.materials),
    )
